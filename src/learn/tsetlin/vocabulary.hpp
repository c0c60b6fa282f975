// The words and runs of words that a machine looks for in columns of free text. Each is one bit.
#pragma once

#include <unordered_map>

#include "datasets/partition.hpp"
#include "datasets/table.hpp"
#include "ir/clause_set.hpp"

namespace tessera::tsetlin {

struct TextParameters {
  void declare(Declarer& d);

  std::optional<int> longest;
  std::optional<std::size_t> size;
};

class Vocabulary {
 public:
  using Term = ClauseSet::Term;

  // Collective. Takes the terms that the most training rows have, and at least two.
  static Vocabulary fit(const datasets::Readers& readers, const datasets::Table& table,
                        const datasets::Partition& partition, const TextParameters& given);

  // The terms go by column, and within one from the commonest.
  [[nodiscard]] std::size_t size() const { return terms_.size(); }
  [[nodiscard]] const Term& operator[](std::size_t number) const { return terms_[number]; }
  // Returns one with only these of its terms, whose numbers rise.
  [[nodiscard]] Vocabulary keeping(std::span<const std::uint32_t> numbers) const;

  // Appends `first` plus the number of each term that a row has, in any order and with repeats.
  void find_in(const datasets::Batch& batch, std::size_t row, std::uint64_t first,
               std::vector<std::uint64_t>& found) const;

  void fields(Archive& a);
  // It must be called within store::undamaged.
  void require_fit(const datasets::Schema& schema) const;

 private:
  struct Column {
    void fields(Archive& a) { a("column", number)("terms", terms); }
    std::uint32_t number = 0;
    std::vector<std::string> terms = {};
  };

  void index();

  int longest_ = 0;  // words in a term
  std::vector<Column> columns_;
  std::vector<Term> terms_;
  std::vector<std::unordered_map<std::string, std::uint32_t>> numbers_;  // for each column
};

}  // namespace tessera::tsetlin
