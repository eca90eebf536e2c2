"""Recognises the statement `x[x < y] = z` from inside its comparison, by reading the bytecode.

An operator cannot otherwise know what its result is for. Any doubt gives False.
"""

import dis
import functools
from collections.abc import Iterator
from types import CodeType, FrameType
from typing import Any

_STORE_SUBSCR, _CACHE = dis.opmap["STORE_SUBSCR"], dis.opmap["CACHE"]

# What an instruction names, and how it changes the depth of the stack.
_Action = tuple[Any, int]


def is_assigning_through_own_comparison(frame: FrameType) -> bool:
    """Whether `frame` is at a comparison that indexes one of its own sides, in an assignment."""
    bytecode, at = frame.f_code.co_code, frame.f_lasti + 2
    while at < len(bytecode) and bytecode[at] == _CACHE:
        at += 2
    stores_next = at < len(bytecode) and bytecode[at] == _STORE_SUBSCR
    return stores_next and _indexes_what_it_compares(frame.f_code, frame.f_lasti)


@functools.lru_cache(256)
def _indexes_what_it_compares(code: CodeType, offset: int) -> bool:
    *earlier, current = (each for each in dis.get_instructions(code) if each.offset <= offset)
    if current.opname != "COMPARE_OP" or current.is_jump_target:
        return False
    actions = _actions_in_reverse(earlier)
    right, left, container = (_take_expression(actions) for _ in range(3))
    return bool(container) and container in (left, right)


def _actions_in_reverse(instructions: list[dis.Instruction]) -> Iterator[_Action]:
    """Stops where control could have come from elsewhere."""
    for instruction in reversed(instructions):
        if instruction.opcode in dis.hasjrel:
            return
        if instruction.opname.count("LOAD_FAST") == 2:
            # Since Python 3.13, one instruction can load two variables.
            yield from ((name, 1) for name in reversed(instruction.argval))
        elif instruction.opname != "EXTENDED_ARG":
            yield instruction.argval, dis.stack_effect(instruction.opcode, instruction.arg)
        if instruction.is_jump_target:
            return


def _take_expression(actions: Iterator[_Action]) -> list[_Action]:
    """The next actions that together leave one value on the stack, or none if they run out."""
    taken, depth = [], 0
    for action in actions:
        taken.append(action)
        depth += action[1]
        if depth == 1:
            return taken
    return []
