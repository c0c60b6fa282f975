#include "store/file.hpp"

#include <nlohmann/json.hpp>
#include <numeric>
#include <utility>

#include "store/chunk.hpp"
#include "store/raw.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using Note = std::map<std::string, std::string>;

using testing::HasSubstr;

constexpr store::Format format{"sample", 2};

std::vector<std::uint64_t> counting(std::size_t count, std::uint64_t from) {
  std::vector<std::uint64_t> values(count);
  std::iota(values.begin(), values.end(), from);
  return values;
}

void write(const std::string& path, const std::vector<std::uint64_t>& values, bool commit = true) {
  store::Writer file(path, format, 2);
  file.record("note", Note{{"text", "caf\xC3\xA9"}});
  file.add_table("rows", 1, 32);
  file.append("rows", values);
  if (commit) file.commit();
}

std::vector<std::uint64_t> read(const std::string& path) {
  const store::Reader file(path, format);
  EXPECT_EQ(file.record<Note>("note").at("text"), "caf\xC3\xA9");
  return file.rows("rows", 0, file.shape("rows").rows);
}

TEST(StoredFile, ReplacesTheOldOneOnlyWhenCommitted) {
  const Scratch scratch;
  write(scratch / "f.h5", counting(100000, 0));
  write(scratch / "f.h5", {1, 2}, false);
  EXPECT_EQ(read(scratch / "f.h5"), counting(100000, 0));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.folder()), {}), 1);
}

TEST(StoredFile, KeepsTheOrderOfRowsAddedInPiecesOfAnySize) {
  const Scratch scratch;
  store::Writer file(scratch / "f.h5", format, 3);
  file.record("note", Note{{"text", "caf\xC3\xA9"}});
  file.add_table("rows", 1, 32);
  std::size_t done = 0;
  for (const std::size_t count : {1, 65535, 0, 140000, 1000000, 196607, 1, 7})
    file.append("rows", counting(count, std::exchange(done, done + count)));
  file.commit();
  EXPECT_TRUE(read(scratch / "f.h5") == counting(done, 0));
}

TEST(StoredFile, OfAFewUncompressedValuesIsSmall) {
  const Scratch scratch;
  store::Writer file(scratch / "f.h5", format);
  file.add_table("rows", 1, 64);
  file.keep_uncompressed("rows");
  file.append("rows", counting(10, 5));
  file.commit();
  EXPECT_LT(fs::file_size(scratch / "f.h5"), 20000);
  const store::Reader read(scratch / "f.h5");
  EXPECT_EQ(read.rows("rows", 0, 10), counting(10, 5));
  EXPECT_THAT(refusal([&] { static_cast<void>(read.record("note")); }),
              HasSubstr("has no record 'note'"));
}

// The first writer is given up with one chunk in place, and the second has only to add the other.
TEST(StoredFile, IsLaidOutAgainAroundTheChunksThatOthersHaveWritten) {
  const Scratch scratch;
  constexpr std::size_t size = store::values_per_chunk;
  for (const std::size_t turn : {0, 1}) {
    store::AtomicFile target(scratch / "c.h5", "owner");
    target.keep_draft();
    store::Writer file(target, format);
    file.record("note", Note{{"text", "caf\xC3\xA9"}});
    file.add_table("rows", 1, 32);
    file.append("rows", counting(100, 2 * size));
    for (const std::size_t chunk : {0, 1}) {
      const auto bytes = store::encode_chunk(counting(size, chunk * size), size, 4, 1);
      const std::uint64_t offset = file.reserve_chunk("rows", bytes.size());
      if (chunk == turn)
        store::RawFile(target.draft(), store::RawFile::Mode::update)
            .write(offset, store::bytes_of(std::span(bytes)));
    }
    EXPECT_FALSE(fs::exists(scratch / "c.h5"));
    if (turn == 0) continue;
    file.commit();
    target.commit();
  }
  EXPECT_EQ(read(scratch / "c.h5"), counting(2 * size + 100, 0));
  EXPECT_EQ(std::distance(fs::directory_iterator(scratch.folder()), {}), 1);
}

TEST(StoredFile, IsNeverMisreadAfterABitFlips) {
  const Scratch scratch;
  const std::string path = scratch / "f.h5";
  write(path, counting(500, 7));
  int refused = 0;
  for (std::uintmax_t byte = 0; byte < fs::file_size(path); byte += 3) {
    flip_bit(path, byte);
    refused +=
        refusal([&] { EXPECT_EQ(read(path), counting(500, 7)) << byte; }) != "(accepted)" ? 1 : 0;
    flip_bit(path, byte);
  }
  EXPECT_GT(refused, 100);
}

TEST(StoredFile, HasTheLibrarysChecksumOnARowOfEightyMegabytes) {
  const Scratch scratch;
  const std::vector<std::uint64_t> row(10000000, 0xfedcba9876543210);
  store::Writer file(scratch / "f.h5", format);
  file.add_table("rows", row.size(), 64);
  file.keep_uncompressed("rows");
  file.append("rows", row);
  file.commit();
  EXPECT_TRUE(store::Reader(scratch / "f.h5").rows("rows", 0, 1) == row);
}

TEST(StoredFile, IsRefusedByNameIfCutShortForeignOrNewer) {
  const Scratch scratch;
  const std::string path = scratch / "f.h5";
  write(path, {1});
  EXPECT_THAT(refusal([&] {
                const store::Reader file(path, {"sample", 1});
              }),
              HasSubstr("format version 2"));
  EXPECT_THAT(refusal([&] {
                const store::Reader file(path, {"model", 2});
              }),
              HasSubstr("holds a sample, not a model"));
  fs::resize_file(path, fs::file_size(path) - 1);
  EXPECT_THAT(refusal([&] { read(path); }), HasSubstr("f.h5 is truncated or damaged"));
  EXPECT_THAT(refusal([&] { read(scratch.write("g.h5", "text")); }),
              HasSubstr("not a file that Tessera wrote"));
}

}  // namespace
}  // namespace tessera::test
