// RUN: qd-opt %s --qd-call-vector-math | FileCheck %s

module attributes {qd.target = #qd.cpu<vector_bits = 256, vector_math = "d">} {
  // CHECK-LABEL: @calls
  // CHECK-COUNT-2: call @_ZGVdN4vv_pow({{.*}}) : (vector<4xf64>, vector<4xf64>) -> vector<4xf64>
  // CHECK: math.tanh %{{.*}} : vector<8xf64>
  // CHECK: %[[SPREAD:.*]] = vector.broadcast %arg1
  // CHECK-NEXT: %[[ALL:.*]] = call @_ZGVdN8v_tanhf(%[[SPREAD]])
  // CHECK-NEXT: vector.extract %[[ALL]][0]
  // CHECK-NEXT: math.sqrt %{{[0-9]+}} : f32
  func.func @calls(%x: vector<8xf64>, %y: f32) -> (vector<8xf64>, f32) {
    %approximate = math.powf %x, %x fastmath<afn> : vector<8xf64>
    %exact = math.tanh %approximate : vector<8xf64>
    %scalar = math.tanh %y fastmath<afn> : f32
    %root = math.sqrt %scalar fastmath<afn> : f32
    return %exact, %root : vector<8xf64>, f32
  }
}
