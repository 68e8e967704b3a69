"""Seeded random functions of one world, made of every primitive that the compiler supports.

Floats are kept on a coarse grid, where sums and products are exact. So the compiler and XLA must
agree to the bit, whichever way they contract or reorder, and no comparison can fall both ways.
"""

import math
import random
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.random import threefry2x32_p

SHAPES = [
    (),
    (),
    (1,),
    (2,),
    (3,),
    (5,),
    (5,),
    (9,),
    (2, 3),
    (3, 5),
    (5, 3),
    (5, 1),
    (6, 5),
    (2, 3, 2),
]
MODES = ["clip", "fill"]


def inputs(seed, worlds, dtypes):
    """Arrays of every type, with NaN, infinities and extreme integers among them."""
    rng, arrays = np.random.default_rng(seed), []
    for dtype in [*dtypes, *dtypes]:
        shape = (worlds, *SHAPES[rng.integers(len(SHAPES))])
        array = rng.integers(-24, 24, shape)
        if dtype == np.bool_:
            array, rare = array > 0, [True]
        elif np.issubdtype(dtype, np.floating):
            array, rare = array / 4, [np.nan, np.inf, -np.inf]
        else:
            array, rare = array // 3, np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
        array = array.astype(dtype)
        arrays.append(
            np.where(rng.random(shape) < 0.03, rng.choice(rare, shape).astype(dtype), array)
        )
    return arrays


def function(seed, dtypes, steps=40):
    return lambda *arrays: Writer(seed, dtypes, arrays, depth=0).run(steps)[len(arrays) :]


def on_grid(x):
    if not jnp.issubdtype(x.dtype, jnp.floating):
        return x
    return lax.clamp(x.dtype.type(-32), jnp.round(x * 4) / 4, x.dtype.type(32))


class Writer:
    def __init__(self, seed, dtypes, arrays, depth):
        self.rng, self.dtypes, self.pool, self.depth = random.Random(seed), dtypes, [*arrays], depth
        self.floats = [each for each in dtypes if np.issubdtype(each, np.floating)]
        self.integers = [each for each in dtypes if np.issubdtype(each, np.integer)]

    def run(self, steps):
        kinds = [self.arithmetic, self.bits, self.logic, self.view, self.join, self.window]
        kinds += [self.gather, self.scatter, self.reduce, self.update]
        if self.depth < 3:
            kinds += [self.branch, self.loop, self.scan, self.call][: 4 - (self.depth > 0)]
        for _ in range(steps):
            results = jax.tree.leaves(self.rng.choice(kinds)())
            self.pool += [on_grid(each) for each in results if 0 < each.size <= 60]
        return self.pool

    def some(self, dtypes=None, shape=None):
        """A recent value or a constant, converted and resized if it must be."""
        x = self.rng.choice(self.pool[-6:] if self.rng.random() < 0.6 else self.pool)
        if self.rng.random() < 0.1:
            numbers = [self.rng.randint(-3, 7) for _ in range(x.size)]
            x = jnp.asarray(np.reshape(numbers, x.shape).astype(x.dtype))
        if dtypes is not None and x.dtype not in dtypes:
            x = on_grid(x.astype(self.rng.choice(dtypes)))
        if shape is None or x.shape == shape:
            return x
        flat, size = x.ravel(), math.prod(shape)
        if x.size == 1 or not size:
            return jnp.broadcast_to(flat[0], shape)
        return jnp.concatenate([flat] * -(-size // x.size))[:size].reshape(shape)

    def like(self, x):
        return self.some([x.dtype.type], x.shape)

    def array(self, dtypes=None):
        x = self.some(dtypes)
        return x if x.size > 1 else self.some(dtypes, self.rng.choice(SHAPES[3:]))

    def numbers(self):
        return self.array(self.floats + self.integers)

    def axis(self, x):
        return self.rng.randrange(x.ndim)

    def arithmetic(self):
        x = self.some(self.floats + self.integers)
        y, z = self.like(x), self.like(x)
        options = [lambda: x * y + z, lambda: z - x * y, lambda: x * y - z, lambda: -x]
        options += [partial(each, x, y) for each in (lax.add, lax.sub, lax.mul, lax.max, lax.min)]
        options += [lambda: lax.clamp(y, x, z), lambda: lax.square(x), lambda: lax.sign(x)]
        options += [
            lambda: jnp.abs(x),
            lambda: lax.integer_pow(x, 3),
            lambda: lax.max(x, x * 0 + 1),
        ]
        if x.dtype in self.integers:
            options += [lambda: lax.div(x, y), lambda: lax.rem(x, y)] * 2
        else:
            # Zeros of either sign are the same to both compilers, unless they are divided by.
            options += [lambda: x / jnp.where(y == 0, 0, y), lambda: jnp.sqrt(x)]
            options += [lambda: jnp.floor(x), lambda: jnp.ceil(x), lambda: lax.is_finite(x)]
            options += [lambda: jax.grad(lambda x: (x * x + x).sum())(x)]
        return self.rng.choice(options)()

    def bits(self):
        x = self.some(self.integers)
        shifts = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
        binary = self.rng.choice([*shifts, lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor])
        unary = self.rng.choice([lax.population_count, lax.bitwise_not, jnp.copy])
        if x.dtype == np.uint32 and self.rng.random() < 0.5:
            return threefry2x32_p.bind(x, *(self.like(x) for _ in range(3)))
        return binary(x, self.like(x)), unary(x)

    def logic(self):
        x = self.some()
        y, compare = self.like(x), self.rng.choice([lax.lt, lax.le, lax.gt, lax.ge, lax.eq, lax.ne])
        flags = compare(x, y) ^ self.some([np.bool_], x.shape) if x.size % 2 else ~compare(x, y)
        which = jnp.clip(self.some([np.int32], x.shape), 0, 2)
        return flags, jnp.where(flags, x, y), lax.select_n(which, x, y, self.like(x))

    def view(self):
        x = self.array()
        axis = self.axis(x)
        start, step = self.rng.randrange(x.shape[axis]), self.rng.randint(1, 3)
        padding = [tuple(self.rng.randint(low, 2) for low in (-1, 0, 0)) for _ in x.shape]
        return self.rng.choice(
            [
                lambda: lax.transpose(x, self.rng.sample(range(x.ndim), x.ndim)),
                lambda: lax.rev(x, [axis]),
                lambda: lax.slice_in_dim(x, start, None, step, axis),
                lambda: lax.pad(x, self.some([x.dtype.type], ()), padding),
                lambda: jnp.broadcast_to(x, (2, *x.shape)),
                lambda: x.T.reshape(x.shape),
                lambda: lax.split(x, [start, x.shape[axis] - start], axis),
                lambda: jnp.unstack(x, axis=axis)[-2:],
                lambda: lax.stop_gradient(x),
                lambda: lax.broadcasted_iota(np.int32, x.shape, axis),
            ]
        )()

    def join(self):
        x = self.array()
        return self.rng.choice([jnp.stack, jnp.concatenate])([x, self.like(x)], self.axis(x))

    def starts(self, x):
        dtype = [self.rng.choice(self.integers)]
        return [self.some(dtype, ()) for _ in x.shape], [self.rng.randint(1, n) for n in x.shape]

    def window(self):
        x = self.array()
        return lax.dynamic_slice(x, *self.starts(x))

    def update(self):
        x = self.array()
        starts, sizes = self.starts(x)
        return lax.dynamic_update_slice(x, self.some([x.dtype.type], tuple(sizes)), starts)

    def index(self, x):
        """An index of one or two axes, with any values at all."""
        shape = self.rng.choice(SHAPES[:9])
        index = [slice(None)] * x.ndim
        for axis in {self.axis(x), self.axis(x)}:
            index[axis] = self.some([np.int32], shape)
        return tuple(index)

    def gather(self):
        x, mode = self.array(), self.rng.choice(MODES)
        if x.ndim > 1 and self.rng.random() < 0.3:
            take = jax.vmap(lambda row, index: row.at[index].get(mode=mode))
            return take(x, self.some([np.int32], x.shape[:1]))
        return x.at[self.index(x)].get(mode=mode)

    def scatter(self):
        x, mode = self.numbers(), self.rng.choice(MODES)
        kind = self.rng.choice(["add", "min", "max", "set"])
        if kind == "set":  # Which of two writes to one place wins is not defined.
            return x.at[self.some([np.int32], ())].set(self.like(x[0]), mode=mode)
        if x.ndim > 1 and self.rng.random() < 0.3:
            put = jax.vmap(lambda row, index, new: getattr(row.at[index], kind)(new, mode=mode))
            return put(x, self.some([np.int32], x.shape[:1]), self.like(x[:, 0]))
        index = self.index(x)
        return getattr(x.at[index], kind)(self.like(x[index]), mode=mode)

    def reduce(self):
        x = self.numbers()
        axes = tuple({self.axis(x), self.axis(x)})
        return self.rng.choice(
            [
                lambda: lax.reduce_sum(x * self.like(x), axes),
                lambda: lax.reduce_sum(x, range(x.ndim)),
                lambda: lax.reduce_max(x, axes),
                lambda: lax.reduce_min(x, axes),
                lambda: (x > 0).any(axes),
                lambda: (x > -3).all(axes),
                lambda: lax.argmax(x, axes[0], np.int32),
                lambda: lax.argmin(x, axes[0], np.int32),
                lambda: lax.cumsum(x, axes[0], reverse=self.rng.random() < 0.5),
            ]
        )()

    def body(self, likes):
        """A function to values like these. Some are its arguments, unchanged or in other places."""
        seed, outer = self.rng.random(), [self.some(), self.some()]

        def body(*arrays):
            writer = Writer(seed, self.dtypes, [*outer, *arrays], self.depth + 1)
            writer.run(writer.rng.randint(0, 4))
            results = []
            for like in likes:
                same = [a for a in arrays if (a.shape, a.dtype) == (like.shape, like.dtype)]
                old = writer.rng.choice(same) if same and writer.rng.random() < 0.6 else None
                if old is not None and old.ndim and writer.rng.random() < 0.6:
                    place = writer.some([np.int32], ())
                    old = lax.dynamic_update_index_in_dim(old, writer.like(old[0]), place, 0)
                results.append(writer.like(like) if old is None else old)
            return results

        return body

    def carry(self):
        first = self.some()
        return [first, self.like(first), self.some()]

    def branch(self):
        carry = self.carry()
        branches = [self.body(carry) for _ in range(self.rng.randint(2, 3))]
        if len(branches) == 2:
            return lax.cond(self.some([np.int32], ()) > 0, *branches, *carry)
        return lax.switch(self.some([np.int32], ()), branches, *carry)

    def loop(self):
        carry, zero = self.carry(), np.int32(0)
        body, test, most = self.body(carry), self.body([zero]), self.some([np.int32], ()) % 5
        count, carry = lax.while_loop(
            lambda now: (now[0] < most) & (test(*now[1])[0] % 4 != 1),
            lambda now: (now[0] + 1, body(now[0], *now[1])),
            (zero, carry),
        )
        return [*carry, count][: self.rng.randint(1, 4)]

    def scan(self):
        carry, rows = self.carry(), self.array()
        body = self.body([*carry, self.some()])

        def step(carry, row):
            *carry, result = body(*carry, row)
            return carry, result

        return lax.scan(step, carry, rows, reverse=self.rng.random() < 0.5)

    def call(self):
        carry = self.carry()
        wrap = self.rng.choice([jax.jit, jax.checkpoint, _with_custom_derivative])
        return wrap(self.body(carry))(*carry)


def _with_custom_derivative(body):
    call = jax.custom_jvp(body)
    call.defjvp(lambda primals, tangents: (body(*primals), list(tangents)))
    return call
