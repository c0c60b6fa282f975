// The questions that `tessera verify` asks of a model, in the columns of its table.
#pragma once

#include "jobs/job.hpp"
#include "prove/columns.hpp"
#include "prove/problem.hpp"
#include "prove/verify/search.hpp"

namespace tessera::prove::audit {

using verify::Verdict;

struct AuditParameters {
  void declare(Declarer& d);

  std::string increasing, decreasing, ignores, robust, labels, pictures, image;
  std::vector<std::string> where;
  std::optional<std::string> class_name;
  std::optional<double> margin;
  Widths radius;
  bool is_relative = false, seeks_nearest = true;
  ColumnChoice columns;
};

enum class Kind : std::uint8_t { where, increasing, decreasing, ignores, robust };

using Row = std::vector<double>;  // cells as a table's batch holds them

// One search for a counterexample.
struct Instance {
  Domain region;
  // With --robust: the row's values among the region's, and the model's prediction for it.
  std::vector<double> centre = {};
  double prediction = 0;
  bool only_refines = false;  // The row is known to change, and a nearer point is sought.
  std::uint64_t max_boxes = UINT64_MAX;  // for a network
};

struct Finding {
  std::uint64_t number = 0;  // of its instance
  Verdict verdict = Verdict::unknown;
  std::vector<Row> rows = {};
  // The point nearest to the centre that is known to do as well as the first row.
  std::vector<double> nearest = {};
  std::string digest = {};
  std::uint64_t evaluated = 0;
};

// The parameters, checked against the model.
struct Audit {
  // Calls no collective. Throws InputError.
  Audit(const AuditParameters& given, NamedModel named);

  [[nodiscard]] const datasets::Target& target() const { return model->target(); }
  // Whether a pair of rows is to differ in its score, and not in its class.
  [[nodiscard]] bool compares_scores() const {
    return kind != Kind::where && (kind == Kind::increasing || kind == Kind::decreasing || margin ||
                                   target().is_regression());
  }
  [[nodiscard]] std::string score_name() const;
  [[nodiscard]] Instance instance(std::size_t row, double reach, bool only_refines) const;
  // The values that the rows' neighbourhoods hold. Throws InputError unless all are numbers.
  [[nodiscard]] Constants hull_of_rows() const;
  // In units of the radius.
  [[nodiscard]] double distance(std::size_t row, std::span<const double> point) const;
  [[nodiscard]] BatchPredictions predict(const std::vector<Row>& some) const;

  Kind kind;
  std::shared_ptr<Model> model;
  datasets::Schema schema;  // with any categories that only the user's tables have
  Domain columns;
  std::shared_ptr<const Enclosure> function;  // It is over columns of which none is fixed.
  int column = -1;                            // the one that is asked about
  std::optional<double> margin;
  // The score is this output before the link, less the other if that is not -1.
  int score = 0, score_minus = -1;
  std::optional<Problem> problem;  // of --where and --class
  std::vector<Row> rows;           // of --robust, with
  std::vector<double> predictions;
  std::vector<double> labels;  // as datasets::Truth gives them, if a classifier's rows have any
  std::vector<double> radii;   // for each column
  std::vector<std::string> notices;

 private:
  void choose_column(const AuditParameters& given);
  void choose_score(const AuditParameters& given);
  void read_rows(const AuditParameters& given);
  void choose_radii(const AuditParameters& given);
};

// Searches for counterexamples, some instances at a time. Its members are collective, except `step`
// and those that are const.
class Prover {
 public:
  using InstanceOf = std::function<Instance(std::uint64_t)>;

  virtual ~Prover() = default;

  [[nodiscard]] virtual bool has_room() const = 0;
  virtual void ask(std::uint64_t number, Instance instance) = 0;
  // It follows the questions that are asked at the start, or after a round.
  virtual void begin_round() = 0;
  virtual void resume(const Saved& saved, const InstanceOf& instance_of) = 0;

  virtual void step() = 0;
  [[nodiscard]] virtual verify::Words contribution() const = 0;
  // At the end of a round, it returns what has been decided.
  virtual std::optional<std::vector<Finding>> advance(std::span<const std::uint64_t> sums) = 0;
  // Lands all messages.
  virtual void pause() = 0;
  virtual Document save(store::Writer& shard) = 0;
  // The boxes of the instances under way.
  [[nodiscard]] virtual std::uint64_t evaluated() const = 0;
};

// These last no longer than the audit.
std::unique_ptr<Prover> make_tree_prover(const Context& context, const Audit& audit);
std::unique_ptr<Prover> make_network_prover(const Context& context, const Audit& audit);

// A point's values as a row of the table.
Row row_at(const Domain& region, std::span<const double> point);

}  // namespace tessera::prove::audit
