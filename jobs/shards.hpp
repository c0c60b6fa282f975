// The shards of a checkpoint. A node has one file, which its first rank writes. That rank's shard
// is the file's root, each other's is a group in it, and empty ones are left out.
#pragma once

#include <functional>
#include "jobs/segments.hpp"
#include "mpi/context.hpp"
#include "store/file.hpp"

namespace tessera {

// Collective. Calls `write` on each rank, and if it fails on any, all throw DiskFull or
// store::WriteFailed.
void write_together(Cluster& cluster, const std::function<void()>& write);

// Collective. Each rank's `fill` writes its shard. The files go in `folder / name`, and failures
// are as in `write_together`.
std::vector<SealedFile> write_shards(Context& context, const std::filesystem::path& folder,
                                     const std::string& name,
                                     const std::function<void(store::Writer&)>& fill);

// In the order of their ranks. The root's is always there.
std::vector<store::Location> shards_in(const std::filesystem::path& folder,
                                       const std::vector<SealedFile>& files);

}  // namespace tessera
