//! The code that is generated from ODS: views, their builders, attributes and keys.

use qd_dialect::{Builder, Module, OpKind, TypedOp, Update, arith, keys, qd};

const KERNEL: &str = "
    module attributes {qd.debug, qd.target = #qd.cpu<vector_bits = 256, fma = true>} {
      qd.kernel @k {
        %a = arith.constant 1 : i32
        %b = arith.constant 2 : i32
        %c = arith.constant 3 : i32
        %d = arith.constant 4 : i32
        %most = qd.parallel (%i: i32, %j: i32) = (%a, %b) to (%c, %d) reduce [max] -> i32 {
          qd.yield %j : i32
        }
      }
    }";

#[test]
fn a_view_splits_operands_as_ods_does() {
    let module = Module::parse(KERNEL).unwrap();
    let [parallel] = module.top().find_all::<qd::ParallelOp>()[..] else { panic!("one loop") };
    let numbers =
        |values: Vec<qd_dialect::Value>| values.iter().map(|value| value.as_int().unwrap()).collect::<Vec<_>>();
    assert_eq!([numbers(parallel.lower()), numbers(parallel.upper())], [[1, 2], [3, 4]]);
    assert_eq!(parallel.reductions(), [(Update::Max, parallel.context().int(32))]);
    assert_eq!(parallel.dimensions().iter().map(|range| range.constant_extent()).collect::<Vec<_>>(), [Some(2); 2]);
    assert!(parallel.is_loop() && matches!(parallel.typed(), TypedOp::QdParallel(same) if same == parallel));
    assert_eq!(parallel.dyn_cast::<arith::ConstantOp>(), None);
}

#[test]
fn optional_attributes_come_and_go() {
    let module = Module::parse(KERNEL).unwrap();
    let parallel = module.top().find_all::<qd::ParallelOp>()[0];
    parallel.set_block_dim(Some(64)).set_by_block(true);
    assert_eq!((parallel.block_dim(), parallel.by_block(), parallel.max_trips()), (Some(64), true, None));
    parallel.set_block_dim(None).set_by_block(false);
    assert_eq!(module.print(false), Module::parse(KERNEL).unwrap().print(false));
}

#[test]
fn a_key_reads_only_its_own_kind_of_value() {
    let module = Module::parse(KERNEL).unwrap();
    let top = module.top();
    assert_eq!(top.get(keys::CPU), Some(qd::CpuAttr { vector_bits: 256, fma: true, ..Default::default() }));
    assert_eq!((top.has(keys::DEBUG), top.has(keys::GPU), top.has(keys::GRAPH)), (true, false, false));
}

#[test]
fn a_nested_attribute_survives_printing() {
    let module = Module::parse("qd.kernel @k {\n}").unwrap();
    let frame = qd::FrameAttr { function: "step".into(), file: "a \"b\".py".into(), line: 7 };
    let sites = vec![qd::SiteAttr { frames: vec![frame] }, qd::SiteAttr::default()];
    let blocks = qd::BlocksAttr { threads: 64, subgroup: 8, shared_bytes: 16, checked: true, sites };
    let b = Builder::at_start_of(module.top().find_all::<qd::KernelOp>()[0]);
    qd::YieldOp::create(b.append_to(qd::TaskOp::create(b).set_blocks(Some(&blocks)).body()), &[]);
    let reread = Module::parse(&module.print(false)).unwrap();
    assert_eq!(reread.top().find_all::<qd::TaskOp>()[0].blocks(), Some(blocks));
}

#[test]
fn every_kind_has_a_name_that_leads_back_to_it() {
    assert!(OpKind::ALL.iter().all(|&kind| OpKind::from_name(kind.name()) == kind));
    assert_eq!(OpKind::from_name("llvm.load"), OpKind::Foreign);
}
