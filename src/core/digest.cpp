#include "core/digest.hpp"

#include <fmt/core.h>
#include <xxhash.h>
#if defined(TESSERA_XXHASH_DISPATCHES)
#include <xxh_x86dispatch.h>  // the same hashes, with the widest vectors
#endif

#include <bit>
#include <cstdint>
#include <new>

#include "core/files.hpp"

namespace tessera {

static_assert(std::endian::native == std::endian::little, "digests hash little-endian numbers");

Digest::Digest() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

Digest& Digest::add_part(std::span<const std::byte> bytes) {
  const std::uint64_t length = bytes.size();
  XXH3_128bits_update(state_.get(), &length, sizeof length);
  XXH3_128bits_update(state_.get(), bytes.data(), bytes.size());
  return *this;
}

Digest& Digest::add(const Parts& parts) {
  XXH3_128bits_update(state_.get(), parts.bytes_.data(), parts.bytes_.size());
  return *this;
}

std::string Digest::hex() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::uint64_t Digest::word() const { return XXH3_128bits_digest(state_.get()).low64; }

std::string Digest::of_file(const std::filesystem::path& path, std::uint64_t first,
                            std::uint64_t length) {
  const Digest digest;
  read_in_blocks(
      path,
      [&](std::string_view block) {
        XXH3_128bits_update(digest.state_.get(), block.data(), block.size());
      },
      first, length);
  return digest.hex();
}

}  // namespace tessera
