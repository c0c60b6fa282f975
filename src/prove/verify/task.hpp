// One VNN-LIB query with its networks: from their files to a search, and from that to a result.
#pragma once

#include "formats/vnnlib.hpp"
#include "jobs/kind.hpp"
#include "prove/verify/search.hpp"
#include "prove/witness.hpp"

namespace tessera::prove::verify {

struct Answer {
  // A tensor that a query of version 2.0 declares.
  struct Tensor {
    void fields(Archive& a) { a("name", name)("type", type)("shape", shape)("output", is_output); }
    std::string name, type;
    std::vector<std::int64_t> shape;
    bool is_output = false;
  };

  void fields(Archive& a);
  [[nodiscard]] const char* word() const {
    return verdict_words.at(static_cast<std::size_t>(verdict));
  }
  // The witness as VNN-LIB's solver interface has it, or for version 1.0 as VNN-COMP does.
  [[nodiscard]] std::vector<std::string> assignment() const;

  Verdict verdict = Verdict::unknown;
  std::optional<Witness> witness;
  std::vector<Tensor> tensors;  // of the witness
  std::string digest;
  std::uint64_t boxes_evaluated = 0, boxes_attacked = 0, rounds = 0;
  std::uint64_t splits_evaluated = 0;                 // those of the evaluated that split neurons
  std::uint64_t proved = 0, open = 0, undecided = 0;  // boxes
};

// Keeps the networks that were read last, as the queries of a list often share them.
class NetworkCache {
 public:
  explicit NetworkCache(bool is_float32) : is_float32_(is_float32) {}

  std::shared_ptr<const OnnxNetwork> read(const std::string& path, int inputs);
  [[nodiscard]] bool is_float32() const { return is_float32_; }

 private:
  bool is_float32_;
  std::pair<std::string, int> key_;
  std::shared_ptr<const OnnxNetwork> last_;
};

class Task {
 public:
  // Each of the `networks` is a path, perhaps after NAME=. Throws InputError.
  Task(const std::string& property, const std::vector<std::string>& networks, NetworkCache& cache);

  // It can be taken once.
  Query take_query() { return std::move(query_); }
  [[nodiscard]] Answer answer(const Search& search, bool is_timed_out) const;

  std::vector<std::string> notices;

 private:
  Query query_;
  std::vector<std::string> names_;
  std::vector<Answer::Tensor> tensors_;
};

// The number with the fewest digits among those that an input's bounds hold.
double simplest_within(Enclosed bounds);

}  // namespace tessera::prove::verify
