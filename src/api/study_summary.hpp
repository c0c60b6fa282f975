// The runs that a scaling study last reported on, which its folder keeps for `tessera report`.
#pragma once

#include <nlohmann/json.hpp>

#include "jobs/study.hpp"

namespace tessera {

struct StudySummary {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  // Throws InputError if the folder has none.
  static StudySummary read(const std::filesystem::path& folder);
  void write(const std::filesystem::path& folder) const;

  [[nodiscard]] Study study() const;

  std::string title;
  Json job;  // its record
  bool is_weak = false;
  bool may_differ = false;     // the digests
  std::vector<int> predicted;  // rank counts
  std::vector<Study::Run> runs;
};

}  // namespace tessera
