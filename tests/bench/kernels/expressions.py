"""The expressions of the `map` cases, over the operands x and u."""

# Each step is an operation and its operands. "last" is the previous step's value.
EXPRESSIONS = {
    "one": [("add", "x", "u")],
    # A step of gradient descent with weight decay, clipped.
    "five": [
        ("multiply", "x", 0.99),
        ("multiply", "u", 0.01),
        ("subtract", "before_last", "last"),
        ("maximum", "last", -0.25),
        ("minimum", "last", 0.25),
    ],
}


def evaluate(expression, x, u, apply):
    """`apply(operation, *operands)` gives one step's value."""
    values = {"x": x, "u": u, "last": None}
    for operation, *operands in EXPRESSIONS[expression]:
        value = apply(operation, *(values.get(operand, operand) for operand in operands))
        values |= {"before_last": values["last"], "last": value}
    return values["last"]
