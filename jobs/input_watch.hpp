// Stops a command whose input files are written to while it runs, before it commits any file.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "core/options.hpp"
#include "store/atomic.hpp"

namespace tessera {

class InputWatch {
 public:
  // It is to be made before the inputs are opened. `is_as_recorded`, if given, says whether their
  // content is what the run began with; it is asked only once a file's size or times have changed.
  explicit InputWatch(const Options& options, std::function<bool()> is_as_recorded = nullptr);

  // Throws Error if what has been read may be a mixture of two contents, or is out of date.
  void check();

 private:
  struct Stamp {
    std::uint64_t inode;
    std::array<std::int64_t, 3> written;  // the size, and the time of the last write
    std::array<std::int64_t, 2> touched;  // the time of any change, which no program can set back
    bool operator==(const Stamp&) const = default;
  };
  struct Watched {
    std::string path;
    Stamp stamp;
    bool is_racy;  // a write could still have the same times
  };

  static std::optional<Watched> look_at(const std::string& path);

  std::vector<Watched> files_;
  std::function<bool()> is_as_recorded_;
  std::optional<std::uint64_t> reads_at_last_check_;
  store::CommitGuard guard_{[this] { check(); }};
};

}  // namespace tessera
