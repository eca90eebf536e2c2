"""A traced function gives what NumPy 2 gives for the same function on arrays."""

import contextlib
import random
import re
import warnings

import numpy as np
import pytest

import tensorops

DTYPES = [np.dtype(code) for code in "?bhilBHILefdFD"]
with contextlib.suppress(ModuleNotFoundError):
    import ml_dtypes

    DTYPES.append(np.dtype(ml_dtypes.bfloat16))

PYTHON_NUMBERS = [0, 1, 3, -2, 100, 200, 300, 70000, 2**63, True, 0.1, -2.5, 2j]
NUMPY_NUMBERS = [f"np.{dtype.name}(3)" for dtype in DTYPES[1:14]]
NUMPY_NUMBERS += ["np.True_", "np.int64(-1)", "np.float32(0.1)", "np.array(300)"]
SIGNS = "+ - * / & | ^ << >> < <= == != > >="
FORMS = [f"({{}} {sign} {{}})" for sign in SIGNS.split()]
FORMS += [f"np.{name}({{}}, {{}})" for name in ("minimum", "maximum", "logical_or", "logical_xor")]
FORMS += [f"np.{name}({{}})" for name in ("sqrt", "square", "abs", "isnan", "logical_not")]
FORMS += ["(-{})", "np.positive({})", "(~{})", "{}.astype('f4')", "{}.astype('?')"]
FORMS += ["np.where({} > 1, {}, {})"]
CONSTANTS = [[f"scalar({number})" for number in NUMPY_NUMBERS]]
# NumPy 1 has other rules for scalars. It follows these only for NumPy numbers made into arrays.
if not np.__version__.startswith("1."):
    CONSTANTS.append(PYTHON_NUMBERS)
    FORMS += ["np.power({}, 2)", "np.power({}, 2.0)", "np.clip({}, {}, {})"]


def expression(rng, depth):
    """Text in which every operation has an operand that depends on `old` or `new`."""
    if depth == 0:
        return rng.choice(["old", "new"])
    form = rng.choice(FORMS)
    operands = [expression(rng, rng.randrange(depth)) for _ in range(form.count("{}"))]
    if len(operands) > 1 and rng.random() < 0.7:
        operands[-rng.randint(1, 2)] = f"({rng.choice(rng.choice(CONSTANTS))})"
    return form.format(*operands)


def samples(rng, dtype):
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 3, 100, limits.max, limits.max - 1, limits.min, limits.min // 64]
    else:
        values = [0, 1, 3, -2.5, 0.1, 200, *{"c": [1 + 2j], "b": []}.get(dtype.kind, [np.nan])]
    return np.array(rng.choices(values, k=24), dtype)


def rounds_complex_values(text, dtype):
    """NumPy's last bits of a complex product or quotient depend on the processor."""
    is_complex = dtype.kind == "c" or re.search("complex|2j", text)
    return is_complex and re.search("[*/]|square|power", text)


def traced(function, old, new):
    """The function's values in the dtype that the trace gives them, through a second tensor."""
    dtypes = []
    tensorops.local.put(
        old, [], new[:0], combiner=lambda a, b: dtypes.append(function(a, b).dtype) or a
    )
    room = np.zeros(len(old), dtypes[0])
    return tensorops.local.scatter(
        [old, room],
        np.arange(len(old))[:, None],
        [new, room],
        inserted_window_dims=0,
        scatter_dims_to_operand_dims=0,
        combiner=lambda a, b: (a[0], function(a[0], b[0])),
    )[1]


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_random_functions_agree_with_numpy(dtype):
    rng, compared = random.Random(dtype.name), 0
    for _ in range(300):
        text = expression(rng, 3)
        function, on_arrays = (
            eval(f"lambda old, new: {text}", {"np": np, "scalar": scalar})
            for scalar in (lambda x: x, np.atleast_1d)
        )
        old, new = samples(rng, dtype), samples(rng, dtype)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            try:
                expected = on_arrays(old, new)
            except (TypeError, OverflowError):
                continue
            try:
                found = traced(function, old, new)
            except (OverflowError, tensorops.InvalidArgumentError) as error:
                # NumPy's `where` wraps a constant, and the server lacks these for complex values.
                lacking = ["where"] if isinstance(error, OverflowError) else ["abs", "sqrt"]
                assert any(word in text for word in lacking), text
                continue
        assert found.dtype == expected.dtype, text
        if not rounds_complex_values(text, dtype):
            assert np.array_equal(found, expected, equal_nan=True), text
        elif found.dtype.kind == "c":
            finite = np.isfinite(found) & np.isfinite(expected)
            np.testing.assert_allclose(found[finite], expected[finite], 1e-5, 1e-6, err_msg=text)
        compared += 1
    assert compared > 120


def combined(function, old, new):
    return tensorops.local.put(np.array([old]), [0], new, combiner=function)[0]


def grown(old, new):
    old += np.int16(100)
    return old >> 1


@pytest.mark.parametrize(
    ("function", "old", "expected"),
    [
        (lambda a, b: (a * np.int16(2) + b) >> 1, np.uint8(200), 200),
        (lambda a, b: (a * 2 + b) >> 1, np.uint8(200), 72),
        (grown, np.uint8(200), 150),
        (lambda a, b: a < 300, np.uint8(200), 1),
        (lambda a, b: np.less(-1, a), np.uint8(200), 1),
        (lambda a, b: a == np.uint64(2**63), np.int64(2**63 - 1), 0),
        (lambda a, b: np.int8(-1) < a, np.uint64(2**64 - 1), 1),
        (lambda a, b: np.clip(a, -5, 300), np.uint8(200), 200),
        (lambda a, b: np.clip(a, None, 7), np.uint8(200), 7),
        (lambda a, b: np.clip(a, a_min=np.int16(201), a_max=300), np.uint8(200), 201),
        (lambda a, b: (a**0.5 * 1e6).astype("i4") >> 20, np.int8(100), 9),
        (lambda a, b: 2**63 + 1, np.uint64(0), 2**63 + 1),
    ],
)
def test_constants_have_numpys_meaning(function, old, expected):
    assert int(combined(function, old, 1)) == expected


@pytest.mark.parametrize(
    ("function", "error"),
    [
        (lambda a, b: a + 300, OverflowError),
        (lambda a, b: np.where(a > b, a, -1), OverflowError),
        (lambda a, b: np.int64(300), OverflowError),
        (lambda a, b: a + np.ma.masked, ValueError),
        (lambda a, b: np.add(a, b, out=a), TypeError),
    ],
)
def test_a_constant_that_would_change_is_refused(function, error):
    with pytest.raises(error):
        combined(function, np.uint8(200), 1)
