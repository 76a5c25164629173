"""Descent with momentum is a Markov chain, but only if the state includes the velocity."""

import markovcore as mc


def descend(state):
    theta, velocity = state
    velocity = round(0.9 * velocity + theta, 2)
    return {(round(theta - 0.1 * velocity, 2), velocity): 1.0}


either_way = {(1.0, 2.0): 0.5, (1.0, -2.0): 0.5}
chain = mc.Chain.from_rule(("start",), lambda s: either_way if s == ("start",) else descend(s))
for state in either_way:
    print(f"from (theta, velocity) = {state} the next theta is {chain.step(state).mode()[0]}")
try:
    chain.lump(lambda state: state[0])
except mc.InputError as error:
    print("by theta alone,", error)
