"""Seeded random operations on a tensor. Some break a constraint, or have an index outside."""

import numpy as np

DTYPES = ["?", "i1", "u1", "i2", "i4", "i8", "u8", "f2", "f4", "f8", "c8"]
INDEX_DTYPES = ["i1", "i4", "i8", "i8", "u1", "u8"]


def moving_average(old, new):
    return old * 0.5 + new * 0.25


class Draws:
    """Each operation's method gives its fields, after the operand."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.dtype = np.dtype(self.pick(DTYPES))
        rank = self.pick([0, 1, 1, 2, 2, 2, 3, 3, 4])
        inner = [self.pick([1, 2, 3, 3, 5, 5, 5, 0]) for _ in range(rank)]
        self.shape = tuple([self.pick([0, 1, 2, 3, 4, 7, 7, 20, 20]), *inner][:rank])

    def pick(self, choices):
        return choices[self.random.integers(len(choices))]

    def chance(self, probability):
        return bool(self.random.random() < probability)

    def upto(self, most):
        return int(self.random.integers(most + 1))

    def subset(self, items):
        return [item for item in items if self.chance(0.5)]

    def sizes(self, most_rank=2):
        return [self.pick([0, 1, 2, 3, 3, 6, 6, 6]) for _ in range(self.upto(most_rank))]

    def values(self, shape):
        real, imaginary = self.random.normal(size=(2, *shape))
        kinds = {"f": real, "c": real + 1j * imaginary, "b": real > 0}
        return np.array(kinds.get(self.dtype.kind, (50 * real).astype("i8"))).astype(self.dtype)

    def broadcasting(self, shape):
        """Values that broadcast to `shape`."""
        if self.chance(0.6):
            return self.values(shape)
        return self.values([self.pick([1, size]) for size in shape[self.upto(len(shape)) :]])

    def indices(self, shape, limits):
        """`limits` broadcasts to `shape`, and gives the greatest index that is inside."""
        limits = np.maximum(np.broadcast_to(limits, shape), 0).astype("i8")
        inside = self.chance(0.6)
        low, high = (0, limits + 1) if inside else (-limits - 4, limits + 4)
        return np.array(self.random.integers(low, high, shape)).astype(self.pick(INDEX_DTYPES))

    def reading(self, *more_rules):
        rule = self.pick(["error", "clamp", "fill", *more_rules])
        fields = {"out_of_bounds": rule, "wrap_negative": self.chance(0.5)}
        return fields | ({"fill_value": self.values(())} if self.chance(0.5) else {})

    def combining(self):
        if self.dtype.kind in "fc" and self.chance(0.2):
            return {"combiner": moving_average}
        combiners = ["replace", "replace", "add", "add", "subtract", "min", "max", "mean", "xor"]
        return {"combiner": self.pick(combiners), "exclude_self": self.chance(0.2)}

    def writing(self):
        rule = self.pick(["error", "clamp", "drop", "drop_window"])
        return {"out_of_bounds": rule, "wrap_negative": self.chance(0.5), **self.combining()}

    def along_axis(self):
        shape = self.shape or (1,)
        axis = self.pick([0, self.upto(len(shape) - 1)])
        indices = self.indices(self.sizes(), shape[axis] - 1)
        dense = (*shape[:axis], *indices.shape, *shape[axis + 1 :])
        return {"indices": indices, "axis": axis - self.pick([0, len(shape)])}, dense

    def take(self):
        return self.along_axis()[0] | self.reading()

    def put(self):
        fields, dense = self.along_axis()
        return fields | {"updates": self.broadcasting(dense)} | self.writing()

    def linear_gather(self):
        return {"indices": self.indices(self.sizes(), np.prod(self.shape) - 1)} | self.reading()

    def linear_scatter(self):
        indices = self.indices(self.sizes(), np.prod(self.shape) - 1)
        return {"indices": indices, "updates": self.broadcasting(indices.shape)} | self.writing()

    def along_dim(self):
        dim = self.upto(max(len(self.shape) - 1, 0))
        shape = [self.upto(6 if d == dim else size) for d, size in enumerate(self.shape)]
        return {"index": self.indices(shape, (self.shape or (1,))[dim] - 1), "dim": dim}

    def dense_gather(self):
        return self.along_dim() | self.reading()

    def dense_scatter(self):
        fields = self.along_dim()
        source = self.values([size + self.upto(1) for size in fields["index"].shape])
        return fields | {"src": source} | self.writing()

    def dimension_numbers(self):
        """Those that gather and scatter share, in the order of their fields."""
        dims = range(len(self.shape))
        batching = [d for d in dims if self.chance(0.15)]
        others = [d for d in dims if d not in batching]
        collapsed = self.subset(others)
        index_map = self.random.permutation([d for d in others if self.chance(0.6)]).tolist()
        window = [
            self.pick([size, min(size, 1), self.upto(size)])
            if d in others and d not in collapsed
            else min(size, 1)
            for d, size in enumerate(self.shape)
        ]
        batch = [(None, size) for size in self.sizes()] + [(d, self.shape[d]) for d in batching]
        batch = [batch[i] for i in self.random.permutation(len(batch))]
        batch_shape = [size for _, size in batch]
        limits = [self.shape[d] - window[d] for d in index_map]
        vector_dim = self.upto(len(batch))
        indices = np.moveaxis(self.indices([*batch_shape, len(limits)], limits), -1, vector_dim)
        if len(limits) == 1 and vector_dim == len(batch) and self.chance(0.5):
            indices = indices[..., 0]
        places = [[d for d, _ in batch].index(d) for d in batching]
        kept = [window[d] for d in others if d not in collapsed]
        window_dims = sorted(self.random.permutation(len(batch) + len(kept))[: len(kept)].tolist())
        for place, size in zip(window_dims, kept, strict=True):
            batch_shape.insert(place, size)
        paired = [place + (place >= vector_dim) for place in places]
        numbers = window_dims, collapsed, batching, paired, index_map, vector_dim
        return indices, numbers, window, batch_shape

    def gather(self):
        indices, numbers, window, _ = self.dimension_numbers()
        names = "offset_dims collapsed_slice_dims operand_batching_dims start_indices_batching_dims"
        names += " start_index_map index_vector_dim"
        fields = dict(zip(names.split(), numbers, strict=True))
        return fields | {"start_indices": indices, "slice_sizes": window} | self.reading()

    def scatter(self):
        indices, numbers, _, dense = self.dimension_numbers()
        names = "update_window_dims inserted_window_dims input_batching_dims"
        names += " scatter_indices_batching_dims scatter_dims_to_operand_dims index_vector_dim"
        fields = dict(zip(names.split(), numbers, strict=True))
        return fields | {"scatter_indices": indices, "updates": self.values(dense)} | self.writing()

    def bag(self):
        limit = (self.shape or (1,))[0] - 1
        if self.chance(0.5):
            fields = {"indices": self.indices([self.upto(5), self.upto(6)], limit)}
        else:
            count = self.upto(15)
            offsets = np.sort(self.random.integers(0, count + 1, self.upto(5)))
            offsets[:1] = self.chance(0.05)
            fields = {"indices": self.indices([count], limit), "offsets": offsets}
        if self.chance(0.4):
            fields["weights"] = self.values(fields["indices"].shape)
        combiner = self.pick(["add", "add", "mean", "mean", "min", "max", "multiply", "or"])
        return fields | {"combiner": combiner} | self.reading("drop")

    def filter_by_mask(self):
        axis = self.upto(len(self.shape))
        covered = self.shape[axis : axis + self.upto(2)]
        return {"mask": np.array(self.random.random(covered) < 0.5), "axis": axis}

    def window(self):
        sizes = [self.pick([size, self.upto(size)]) for size in self.shape]
        return sizes, [size - part for size, part in zip(self.shape, sizes, strict=True)]

    def slice(self):
        sizes, limits = self.window()
        starts = [self.upto(limit + self.chance(0.05)) for limit in limits]
        strides = [self.pick([1, 1, 2, 5]) for _ in sizes]
        ends = [start + size for start, size in zip(starts, sizes, strict=True)]
        return {"start_indices": starts, "limit_indices": ends, "strides": strides}

    def update_slice(self):
        sizes, limits = self.window()
        starts = [self.upto(limit + self.chance(0.05)) for limit in limits]
        return {"update": self.values(sizes), "start_indices": starts}

    def dynamic_slice(self):
        sizes, limits = self.window()
        starts = self.indices([len(sizes)], limits)
        return {"start_indices": starts, "slice_sizes": sizes} | self.reading()

    def dynamic_update_slice(self):
        sizes, limits = self.window()
        fields = {"update": self.values(sizes), "start_indices": self.indices([len(sizes)], limits)}
        rule = self.pick(["error", "clamp"])
        return fields | {"out_of_bounds": rule, "wrap_negative": self.chance(0.5)}

    def box(self):
        lists = {"offsets": [], "sizes": [], "strides": []}
        for size in self.shape:
            step = self.pick([1, 1, -1, 2, -3, 8])
            first = self.upto(max(size - 1, 0))
            most = len(range(first, size if step > 0 else -1, step)) if size else 0
            lists["offsets"].append(first)
            lists["sizes"].append(self.pick([most, most, self.upto(most)]) + self.chance(0.02))
            lists["strides"].append(step)
        dropped = self.subset([d for d, size in enumerate(lists["sizes"]) if size == 1])
        shape = [size for d, size in enumerate(lists["sizes"]) if d not in dropped]
        for name in [name for name in lists if self.chance(0.2)]:
            lists["dynamic_" + name] = np.array(lists.pop(name), "i8")
        return lists | {"drop_dims": dropped}, shape

    def subview(self):
        return self.box()[0]

    def update_subview(self):
        fields, shape = self.box()
        return fields | {"update": self.broadcasting(shape)} | self.combining()

    def key(self):
        """A NumPy index."""
        items = []
        for size in self.shape[: self.upto(len(self.shape))]:
            ends = [self.pick([None, self.upto(2 * size) - size]) for _ in range(2)]
            kinds = [slice(*ends, self.pick([1, 1, 2, -1, -3]))] * 3
            kinds += [self.upto(2 * size) - size, self.random.random(size) < 0.5]
            kinds += [self.random.integers(-size, max(size, 1), self.pick([3, (2, 3)]))] * 2
            items.append(self.pick(kinds))
        return tuple(items)


READS = ["take", "gather", "gather", "bag", "bag", "linear_gather", "dense_gather"]
READS += ["filter_by_mask", "slice", "dynamic_slice", "subview"]
WRITES = ["put", "scatter", "scatter", "linear_scatter", "dense_scatter", "update_slice"]
WRITES += ["dynamic_update_slice", "update_subview"]
