// What an audit reports.
#pragma once

#include "jobs/kind.hpp"
#include "prove/audit/audit.hpp"

namespace tessera::prove::audit {

// A number, a text, or neither if it is missing.
struct Cell {
  void fields(Archive& a);
  [[nodiscard]] std::string spelt() const;

  std::optional<double> number = {};
  std::optional<std::string> text = {};
};

// Rows in the user's columns, with what the model makes of them.
struct Counterexample {
  Counterexample() = default;
  Counterexample(const Audit& audit, const std::vector<Row>& cells);
  void fields(Archive& a) {
    a("rows", rows)("predictions", predictions).optional("scores", scores);
  }

  std::vector<std::vector<Cell>> rows;
  std::vector<Cell> predictions;
  std::vector<std::vector<double>> scores;  // each class's, as `predict` gives them
};

struct RowResult {
  void fields(Archive& a);

  std::uint64_t row = 0;  // from 1
  Verdict verdict = Verdict::unknown;
  Cell prediction = {};
  std::optional<bool> is_correct = {};  // if it has a label
  // The nearest point that changes it is at a distance between these.
  std::optional<std::array<double, 2>> distance = {};
  std::optional<Counterexample> witness = {};
  std::vector<std::string> changed = {};  // the columns in which that differs from the row
};

struct AuditResult {
  void fields(Archive& a);
  [[nodiscard]] Lines describe() const;
  [[nodiscard]] Work work() const { return {static_cast<double>(boxes_evaluated)}; }
  // The counterexamples as a table.
  [[nodiscard]] std::string csv() const;

  Verdict verdict = Verdict::unknown;
  std::string claim;  // that `unsat` proves
  std::vector<std::string> names;
  std::optional<Counterexample> witness;
  std::optional<double> effect;  // the second row's score less the first's
  std::vector<RowResult> rows;
  std::string digest;
  std::uint64_t boxes_evaluated = 0;
};

std::string claim_of(const Audit& audit);
Cell prediction_cell(const datasets::Target& target, double value);

}  // namespace tessera::prove::audit
