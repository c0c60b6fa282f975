// A stored paving that a job goes on from. The search starts from its boxes, not from the whole
// domain, and those that it has proved are counted without being evaluated.
#pragma once

#include "kernels/sivia/frontier.hpp"
#include "prove/problem.hpp"

namespace tessera::prove {

struct Earlier {
  // Throws InputError if the file has no boxes.
  explicit Earlier(std::string file);

  // Throws InputError unless the job of `record` seeks the same set, in the same domain.
  void require_same_set(const Document& record, const Problem& problem) const;
  // Hands over one of `parts` shares of its boxes, each as a pending box.
  void visit(int part, int parts, const std::function<void(const kernels::Cells&)>& take) const;

  std::string path;
  int depth = 0;     // of its deepest box
  int halvings = 0;  // of its narrowest side, at most
  std::uint64_t boxes = 0;
  std::uint64_t spared = 0;  // the boxes of its tree that are not evaluated again
};

}  // namespace tessera::prove
