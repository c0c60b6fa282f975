"""What process_test.py runs on three ranks."""

import numpy as np
import pytest
from mpi4py import MPI

import tessera

world = MPI.COMM_WORLD
X = np.random.default_rng(1).random((600, 3))
y = (3 * X[:, 0]).astype(int)

team = world.Split(world.rank % 2)
for comm in (world, team):
    for model in (tessera.TsetlinClassifier(epochs=2), tessera.BoostClassifier(trees=3)):
        alone = model.fit(X, y).digest_
        assert model.fit(X, y, comm=comm).digest_ == alone
        assert model.result_["ranks"] == comm.size
        assert model.score(X, y) > 0.8
    shared, own = (tessera.invert(model, class_=1, range_of=X, comm=one) for one in (comm, None))
    assert shared["ranks"] == comm.size
    np.testing.assert_array_equal(shared.inner, own.inner)

memory = tessera.HopfieldMemory().fit(X.T > 0.5, comm=world)
np.testing.assert_array_equal(memory.recall(X.T > 0.5, comm=world).values, X.T > 0.5)

# Each error reaches every rank, and the ranks go on.
with pytest.raises(tessera.InputError, match="rank 1 has other rows"):
    tessera.TreeClassifier().fit(X + world.rank, y, comm=world)
own = tessera.TreeClassifier(max_depth=1 + world.rank).fit(X, y)
with pytest.raises(tessera.InputError, match="rank 1 has other rows, models"):
    tessera.invert(own, class_=1, range_of=X, comm=world)
with pytest.raises(tessera.InputError, match="rank 2: `threads`"):
    tessera.TreeClassifier(threads=0 if world.rank == 2 else 1).fit(X, y, comm=world)
with pytest.raises(ValueError, match="inconsistent numbers"):
    tessera.TreeClassifier().fit(X, y[1:] if world.rank == 1 else y, comm=world)
with pytest.raises(tessera.InputError, match="communicator"):
    tessera.TreeClassifier().fit(X, y, comm=MPI.COMM_NULL)
assert tessera.TreeClassifier().fit(X, y, comm=world).score(X, y) > 0.99
print("passed")
