// Stores a search's boxes: each rank writes segments as it goes, and the root joins them into the
// user's file.
#pragma once

#include "jobs/segments.hpp"
#include "mpi/context.hpp"
#include "prove/parameters.hpp"
#include "prove/paving.hpp"
#include "prove/state.hpp"

namespace tessera::prove {

class PavingStorage {
 public:
  PavingStorage(const Context& context, const Domain& domain, const Settings& settings,
                Segments& segments)
      : context_(context), domain_(domain), settings_(settings), segments_(segments) {}

  // The greatest depth at which a round has no more boxes than `--store auto` keeps.
  static int affordable_depth(const Tally& round);
  [[nodiscard]] int depth_to_store(const Tally& round) const;

  // Follows a change of the pass: it takes boxes from now on only if the state keeps them.
  void begin_pass(const State& state);
  [[nodiscard]] bool takes_boxes() const { return takes_boxes_; }
  // Writes this rank's leaves to segments of bounded size.
  void append(const kernels::Leaves& leaves);
  void seal();

  // Collective. Once all boxes are in segments, this begins the file.
  void begin_file(Document record, Document result, int depth);
  // Joins one more segment, or on any other rank than the root waits a little.
  void write_some();
  [[nodiscard]] bool is_writing() const { return is_writing_; }

 private:
  void add_tables(store::Writer& file) const;
  void open_file();

  const Context& context_;
  const Domain& domain_;
  const Settings& settings_;
  Segments& segments_;
  bool takes_boxes_ = false, is_writing_ = false;
  int cell_bits_ = 0;
  std::unique_ptr<store::Writer> segment_, file_;
  std::filesystem::path segment_path_;
  std::size_t segment_codes_ = 0;
  Document record_, result_;
  std::vector<std::filesystem::path> unjoined_;
};

}  // namespace tessera::prove
