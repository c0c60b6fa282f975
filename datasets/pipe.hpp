// Text that can be read only once, as a table for each batch of its lines. The root reads it.
#pragma once

#include <future>

#include "core/digest.hpp"
#include "datasets/table.hpp"

struct gzFile_s;

namespace tessera::datasets {

class Pipe {
 public:
  // `path` is "-" for standard input.
  Pipe(const Readers& readers, const std::string& path, Reading reading, std::size_t lines);

  // Collective. Null at the end; an empty pipe is an InputError. `known` may be null for the
  // first batch only; a later one may have no rows.
  std::unique_ptr<Table> next(const Schema* known);
  // Whether `next` need not wait for the writer. It waits a moment itself.
  [[nodiscard]] bool has_come() const;
  // Of all batches so far.
  [[nodiscard]] std::string digest() const { return seen_.hex(); }
  // For a job that resumes, and finds another digest.
  static InputError other_lines(const std::string& name);

 private:
  void read_ahead();

  Readers readers_;
  Reading reading_;
  std::size_t lines_;
  std::shared_ptr<gzFile_s> source_;
  std::future<std::string> ahead_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> batch_;  // in memory
  std::string head_;                                       // the titles and the header
  Digest seen_;
};

}  // namespace tessera::datasets
