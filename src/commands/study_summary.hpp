// The runs that a scaling study last reported on, which its folder keeps for `tessera report`.
#pragma once

#include "commands/commands.hpp"
#include "jobs/study.hpp"

namespace tessera {

struct StudySummary {
  static constexpr const char* file_name = "scaling.json";

  void fields(Archive& a) {
    a("title", title)("job", job)("weak", is_weak)("predicted", outlook.ranks)("runs", runs);
    if (!a.reads() || a.has("assumed")) a("assumed", outlook);
  }

  [[nodiscard]] Study study() const { return {kind_of(job.json()).scaling, is_weak, runs}; }

  std::string title;
  Document job;  // its record
  bool is_weak = false;

  Outlook outlook;
  std::vector<Study::Run> runs;
};

}  // namespace tessera
