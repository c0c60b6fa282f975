// Text that can be read only once, as a table for each batch of its lines. The root reads it.
#pragma once

#include <functional>
#include <future>
#include <set>

#include "core/digest.hpp"
#include "core/document.hpp"
#include "datasets/table.hpp"

struct gzFile_s;

namespace tessera::datasets {

class Pipe {
 public:
  // The number of batches that have been read, and their digest.
  struct Bookmark {
    void fields(Archive& a) { a("batches", batches)("digest", digest); }
    std::uint64_t batches = 0;
    std::string digest;
  };

  // `path` is "-" for standard input. A batch ends after so many lines, or with the line that
  // brings it to so many bytes. The first batch, which must show the header, may be given more
  // lines.
  Pipe(const Readers& readers, const std::string& path, Reading reading, std::size_t lines,
       std::size_t bytes = SIZE_MAX, std::size_t first_lines = 0);

  // Collective. Null at the end; an empty pipe is an InputError. `known` may be null for the
  // first batch only; a later one may have no rows.
  std::unique_ptr<Table> next(const Schema* known);
  // Whether `next` need not wait for the writer. It waits a moment itself.
  [[nodiscard]] bool has_come() const;
  [[nodiscard]] Bookmark bookmark() const { return {batches_, seen_.hex()}; }
  // Collective. Reaches a bookmark by calls of `advance`, which takes the next batch and says
  // whether there was one. Throws InputError if the batches are not the same.
  void seek(const Bookmark& bookmark, const std::function<bool()>& advance) const;

 private:
  void read_ahead(std::size_t lines);

  Readers readers_;
  Reading reading_;
  std::size_t lines_, bytes_;
  std::shared_ptr<gzFile_s> source_;
  std::future<std::string> ahead_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> batch_;  // in memory
  std::string head_;                                       // the titles and the header
  Digest seen_;
  std::uint64_t batches_ = 0;
};

// A long pipe would repeat itself. This passes each notice on once, and only the first few.
class FreshNotices {
 public:
  explicit FreshNotices(std::function<void(const std::string&)> tell) : tell_(std::move(tell)) {}

  void operator()(const std::string& notice);

 private:
  std::function<void(const std::string&)> tell_;
  std::set<std::string> told_;
};

}  // namespace tessera::datasets
