// Joins a job's segments into the paving's file. The root lays the file out, and all ranks copy the
// chunks to their places, in waves. The layout follows from the segments alone, so a job that
// resumes lays it out again, and copies only what is missing.
#pragma once

#include "core/digest.hpp"
#include "jobs/segments.hpp"
#include "mpi/context.hpp"
#include "prove/paving.hpp"
#include "store/raw.hpp"

namespace tessera::prove {

struct JoinState {
  void fields(Archive& a) {
    a("draft", draft)("segments", segments)("layout", layout)("bytes", bytes);
  }

  std::string draft;           // a digest of its path
  std::uint64_t segments = 0;  // So many are in the draft,
  std::string layout;          // at places with this digest,
  std::uint64_t bytes = 0;     // which end here.
};

struct PavingHeader {
  Document job, result;
  Domain domain;
  std::optional<ProblemSource> source;
  int cell_bits = 0;
};

class PavingJoin {
 public:
  // Collective. The segments must have been gathered. It goes on from `saved` if the draft still
  // holds that, and writes nothing yet.
  PavingJoin(Context& context, const std::filesystem::path& output, PavingHeader header,
             Segments& segments, const JoinState& saved);

  enum class Next : std::uint8_t {
    go_on,
    save,  // It starts the draft anew, so no checkpoint may still count on the old one.
    done,
  };
  // Collective. Copies a few segments on each rank, and after the last commits the file.
  Next next_wave();

  // Before a checkpoint: makes the draft last, as far as the state says, which only the root has.
  void sync();
  [[nodiscard]] const JoinState& state() const { return state_; }

 private:
  // A segment's chunks, from `skip` bytes on, go to runs of the draft: an offset and a length each.
  struct Task {
    void fields(Archive& a);
    Segment segment;
    std::uint64_t skip = 0;
    std::vector<std::array<std::uint64_t, 2>> runs;
  };
  struct Wave {
    void fields(Archive& a) { a("tasks", tasks)("last", is_last)("restarts", restarts); }
    std::vector<Task> tasks;
    bool is_last = false, restarts = false;
  };

  void open();
  void copy(const Task& task);
  Wave lay_out_wave();
  bool add_part_of_source();
  std::optional<Task> lay_out(const Segment& segment);

  Context& context_;
  PavingHeader header_;
  SegmentCursor cursor_;
  bool is_open_ = false, must_save_ = false;
  int copiers_ = 1;  // All ranks copy if all see the draft.
  std::optional<store::RawFile> own_draft_;

  // Only the root has these.
  std::optional<store::AtomicFile> target_;
  std::unique_ptr<store::Writer> file_;
  JoinState state_, laid_out_;
  std::optional<SegmentCursor> layout_cursor_;
  Digest layout_;
  std::size_t source_file_ = 0, source_offset_ = 0;
};

// Collective. Writes a paving that has bounds and no boxes, unless the path is empty.
void write_bounds(Context& context, const std::string& path, PavingHeader header,
                  Segments& segments);

}  // namespace tessera::prove
