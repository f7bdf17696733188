/* Runs the controller that tune.py exported. A robot would read sensors where this simulates the cart. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "balance.h"

static void check(qd_status status) {
    if (status == QD_OK) return;
    fprintf(stderr, "%s\n", balance_last_error());
    exit(EXIT_FAILURE);
}

int main(void) {
    balance_state *state;
    check(balance_create(&(qd_options){.threads = 1}, &state));

    float motion[4] = {0.5f, 0, 0.3f, 0};
    for (int step = 0; step <= 300; step++) {
        if (step % 50 == 0) printf("%d s: cart %+.6f m, pole %+.6f rad\n", step / 50, motion[0], motion[2]);

        balance_control_arguments sensed;
        balance_control_results push;
        memcpy(sensed.motion, motion, sizeof motion);
        check(balance_control(state, &sensed, &push));

        balance_simulate_arguments cart = {.push = push.value};
        balance_simulate_results next;
        memcpy(cart.motion, motion, sizeof motion);
        check(balance_simulate(state, &cart, &next));
        memcpy(motion, next.value, sizeof motion);
    }
    balance_destroy(state);
    return EXIT_SUCCESS;
}
