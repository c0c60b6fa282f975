#include "prove/audit/result.hpp"

#include <fmt/core.h>

#include <set>

#include "datasets/write.hpp"

namespace tessera::prove::audit {
namespace {

const char* word_of(Verdict verdict) {
  return verify::verdict_words.at(static_cast<std::size_t>(verdict));
}

std::vector<std::pair<std::string, std::uint64_t>> verdict_counts(
    const std::vector<RowResult>& rows) {
  std::vector<std::pair<std::string, std::uint64_t>> counts;
  for (const Verdict verdict : {Verdict::unsat, Verdict::sat, Verdict::unknown, Verdict::timed_out})
    counts.emplace_back(word_of(verdict), std::ranges::count(rows, verdict, &RowResult::verdict));
  return counts;
}

// Counts of the rows that have labels. Those that are correct and robust lie between the last two.
struct Accuracy {
  explicit Accuracy(const std::vector<RowResult>& all) {
    for (const RowResult& row : all) {
      rows += row.is_correct ? 1 : 0;
      if (!row.is_correct.value_or(false)) continue;
      ++correct;
      certified += row.verdict == Verdict::unsat ? 1 : 0;
      unrefuted += row.verdict != Verdict::sat ? 1 : 0;
    }
  }
  [[nodiscard]] double share(std::uint64_t count) const {
    return static_cast<double>(count) / static_cast<double>(rows);
  }

  std::uint64_t rows = 0, correct = 0, certified = 0, unrefuted = 0;
};

std::string csv_text(const Cell& cell) {
  return cell.text ? datasets::csv_cell(*cell.text) : cell.number ? cell.spelt() : "";
}

std::string csv_line(const std::vector<Cell>& cells) {
  std::vector<std::string> texts(cells.size());
  std::ranges::transform(cells, texts.begin(), csv_text);
  return join(texts, ",") + "\n";
}

// The cells of the columns that `takes` accepts, by name.
template <class Takes>
std::vector<std::string> assignments(const std::vector<std::string>& names,
                                     const std::vector<Cell>& row, const Takes& takes) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (takes(i)) parts.push_back(names[i] + " = " + row.at(i).spelt());
  }
  return parts;
}

std::string outcome_of(const Counterexample& witness, std::size_t row) {
  std::vector<std::string> scores;
  for (const double score : witness.scores.empty() ? std::vector<double>() : witness.scores.at(row))
    scores.push_back(fmt::format("{:.6g}", score));
  return witness.predictions.at(row).spelt() +
         (scores.empty() ? "" : " (scores " + some_of(scores) + ")");
}

void describe_counterexample(const AuditResult& result, const Counterexample& witness,
                             Lines& lines) {
  constexpr std::size_t max_shown = 60;
  const auto differs = [&](std::size_t i) {
    return witness.rows.at(0).at(i).spelt() != witness.rows.back().at(i).spelt();
  };
  const auto shared = assignments(result.names, witness.rows.at(0), std::not_fn(differs));
  if (!shared.empty())
    lines.say("at", shared.size() > max_shown ? some_of(shared) + " (-o writes them all)"
                                              : join(shared, ", "));
  if (witness.rows.size() == 1) return lines.say("predicts", outcome_of(witness, 0));
  for (std::size_t row = 0; row < witness.rows.size(); ++row)
    lines.say(row == 0 ? "with" : "and with",
              join(assignments(result.names, witness.rows[row], differs), ", ") + ": " +
                  outcome_of(witness, row));
  if (result.effect) lines.say("effect", fmt::format("the score moves by {:+.6g}", *result.effect));
}

void describe_rows(const AuditResult& result, Lines& lines) {
  constexpr std::size_t max_shown = 10;
  const auto counts = verdict_counts(result.rows);
  std::string summary =
      fmt::format("{} of {} keep their prediction, and {} do not", format_count(counts[0].second),
                  format_count(result.rows.size()), format_count(counts[1].second));
  if (const std::uint64_t rest = counts[2].second + counts[3].second; rest > 0)
    summary += fmt::format("; {} are undecided", format_count(rest));
  lines.say("rows", summary);
  if (const Accuracy own(result.rows); own.rows > 0) {
    const auto percent = [&](std::uint64_t count) {
      return fmt::format("{:.4g}%", 100 * own.share(count));
    };
    lines.say(
        "accuracy",
        fmt::format(
            "{} certified{}, and {} at the rows themselves", percent(own.certified),
            own.unrefuted > own.certified ? " (at most " + percent(own.unrefuted) + " can be)" : "",
            percent(own.correct)));
  }
  std::size_t shown = 0;
  for (const RowResult& row : result.rows) {
    if (!row.witness || !row.distance) continue;
    if (++shown > max_shown) return lines.say("", "and more, which --json and -o give");
    const std::set changed(row.changed.begin(), row.changed.end());
    const auto is_changed = [&](std::size_t i) { return changed.contains(result.names[i]); };
    lines.say(fmt::format("row {}", row.row),
              fmt::format("{} becomes {} at a distance of {:.4g}, with {}", row.prediction.spelt(),
                          row.witness->predictions.at(0).spelt(), (*row.distance)[1],
                          some_of(assignments(result.names, row.witness->rows.at(0), is_changed))));
  }
}

}  // namespace

void Cell::fields(Archive& a) { a.reads_text() || text ? a.value(text) : a.value(number); }

std::string Cell::spelt() const {
  return text ? *text : number ? fmt::format("{}", *number) : "missing";
}

Cell prediction_cell(const datasets::Target& target, double value) {
  return target.is_regression() ? Cell{value}
                                : Cell{{}, target.classes.at(static_cast<std::size_t>(value))};
}

Counterexample::Counterexample(const Audit& audit, const std::vector<Row>& cells) {
  const BatchPredictions found = audit.predict(cells);
  const auto width = static_cast<std::ptrdiff_t>(found.scores.size() / cells.size());
  for (std::ptrdiff_t number = 0; number < std::ssize(cells); ++number) {
    std::vector<Cell>& row = rows.emplace_back();
    for (const double value : cells[number]) {
      const datasets::Column& column = audit.schema.features[row.size()];
      row.push_back(std::isnan(value)                             ? Cell{}
                    : column.kind == datasets::Column::Kind::text ? Cell{{}, column.spell(value)}
                    : column.calendar != Calendar::none
                        ? Cell{{}, audit.columns[row.size()].spell(value)}
                        : Cell{value});
    }
    predictions.push_back(prediction_cell(audit.target(), found.values[number]));
    if (width > 0)
      scores.emplace_back(found.scores.begin() + number * width,
                          found.scores.begin() + (number + 1) * width);
  }
}

void RowResult::fields(Archive& a) {
  a("row", row)
      .word("verdict", verdict, verify::verdict_words)("prediction", prediction)
      .optional("correct", is_correct);
  if (a.has("distance")) distance.emplace();
  if (distance) a.at("distance")("lower", (*distance)[0])("upper", (*distance)[1]);
  a.optional("witness", witness).optional("changed", changed);
}

void AuditResult::fields(Archive& a) {
  a.word("verdict", verdict, verify::verdict_words)("claim", claim)("names", names);
  a.optional("witness", witness).optional("effect", effect).optional("rows", rows);
  if (!rows.empty()) a.derived("counts", verdict_counts(rows));
  if (const Accuracy own(rows); own.rows > 0) {
    a.derived("accuracy", own.share(own.correct));
    a.at("certified_accuracy")
        .derived("lower", own.share(own.certified))
        .derived("upper", own.share(own.unrefuted));
  }
  a("digest", digest)("boxes_evaluated", boxes_evaluated);
}

Lines AuditResult::describe() const {
  Lines lines;
  lines.say(verdict == Verdict::unsat ? "proved"
            : verdict == Verdict::sat ? "refuted"
                                      : "undecided",
            claim);
  if (witness) describe_counterexample(*this, *witness, lines);
  if (!rows.empty()) describe_rows(*this, lines);
  if (verdict == Verdict::unknown)
    lines.say("note", "the search is unfinished, or some scores are within rounding of a limit");
  lines.say("boxes", format_count(boxes_evaluated) + " evaluated");
  lines.say("digest", digest);
  // The verdict stands alone on the first line, and the rest goes to standard output too.
  Lines all;
  all.verbatim(word_of(verdict));
  for (std::string& line : split(lines.text(), '\n')) {
    if (!line.empty()) all.verbatim(std::move(line));
  }
  return all;
}

// The model's columns keep their names, so that `predict` takes the table as it is.
std::string AuditResult::csv() const {
  std::vector<Cell> line;
  for (std::string name : rows.empty() ? std::vector<std::string>()
                                       : std::vector<std::string>{"row", "verdict", "distance"}) {
    while (std::ranges::count(names, name) > 0) name += '_';
    line.push_back({{}, name});
  }
  for (const std::string& name : names) line.push_back({{}, name});
  std::string text = csv_line(line);
  for (const std::vector<Cell>& row : witness.value_or(Counterexample()).rows)
    text += csv_line(row);
  for (const RowResult& row : rows) {
    line = {{{}, std::to_string(row.row)},
            {{}, word_of(row.verdict)},
            row.distance ? Cell{(*row.distance)[1]} : Cell{}};
    if (row.witness) std::ranges::copy(row.witness->rows.at(0), std::back_inserter(line));
    line.resize(3 + names.size());
    text += csv_line(line);
  }
  return text;
}

std::string claim_of(const Audit& audit) {
  const std::string column = audit.column < 0 ? "" : audit.columns[audit.column].name;
  const std::string change =
      !audit.compares_scores() ? "changes the class"
      : audit.margin.value_or(0) == 0
          ? "changes " + audit.score_name()
          : fmt::format("moves {} by more than {}", audit.score_name(), audit.margin.value_or(0));
  switch (audit.kind) {
    case Kind::where: return "no input in these ranges has this outcome";
    case Kind::increasing:
      return fmt::format("raising only {} never lowers {}", column, audit.score_name());
    case Kind::decreasing:
      return fmt::format("raising only {} never raises {}", column, audit.score_name());
    case Kind::ignores: return fmt::format("changing only {} never {}", column, change);
    default: return "no point within the radius of a row " + change;
  }
}

}  // namespace tessera::prove::audit
