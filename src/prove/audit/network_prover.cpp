// An audit's questions for the verifier of networks. A pair of rows is two copies of the network,
// which share all their inputs but one. The two may be arbitrarily close, which no bound on their
// difference could settle, so the order of a column of real numbers goes by the derivative.
#include <numeric>

#include "formats/expression.hpp"
#include "ir/derivative.hpp"
#include "ir/graph_builder.hpp"
#include "prove/audit/audit.hpp"
#include "prove/verify/task.hpp"

namespace tessera::prove::audit {
namespace {

using kernels::point;

class NetworkProver final : public Prover {
 public:
  NetworkProver(const Context& context, const Audit& audit) : context_(context), audit_(audit) {}

  [[nodiscard]] bool has_room() const override { return !search_; }
  void ask(std::uint64_t number, Instance instance) override {
    set_up(number, std::move(instance)).start();
  }
  void begin_round() override {}
  void resume(const Saved& saved, const InstanceOf& instance_of) override {
    const auto state = saved.state.as<State>();
    if (!state.search) return;
    verify::Search& search = set_up(state.number, instance_of(state.number));
    search.resume(*state.search, verify::SavedSearch::read(saved.shards, "boxes", *state.search,
                                                           context_.cluster()));
  }

  void step() override {
    if (search_) search_->step();
  }
  [[nodiscard]] verify::Words contribution() const override {
    return search_ ? search_->contribution() : verify::Words(2);
  }
  std::optional<std::vector<Finding>> advance(std::span<const std::uint64_t> sums) override {
    if (!search_) return std::vector<Finding>();
    search_->advance(sums);
    const verify::SearchState& state = search_->state();
    if (!state.verdict) return std::nullopt;
    Finding found{number_, *state.verdict, {}, {}, state.digest(), state.evaluated()};
    if (found.verdict == Verdict::sat) take_witness(search_->witness()[0], found);
    search_.reset();
    return std::vector{found};
  }
  void pause() override {
    if (search_) search_->pause();
  }
  Document save(store::Writer& shard) override {
    if (!search_) return Document::of(State());
    search_->save().write(shard, "boxes");
    return Document::of(State{number_, search_->state()});
  }
  [[nodiscard]] std::uint64_t evaluated() const override {
    return search_ ? search_->evaluated() : 0;
  }

 private:
  struct State {
    void fields(Archive& a) { a("number", number)("search", search); }
    std::uint64_t number = 0;
    std::optional<verify::SearchState> search = {};
  };

  verify::Search& set_up(std::uint64_t number, Instance instance) {
    number_ = number;
    instance_ = std::move(instance);
    return search_.emplace(context_.cluster(), context_,
                           make_query(audit_.problem ? *audit_.problem->statement : statement()),
                           instance_.max_boxes);
  }

  // A link that always rises changes no order, so it is left out for classes.
  [[nodiscard]] Graph network() const {
    Graph graph =
        *audit_.model->enclosure(instance_.region, in_order(instance_.region.size()))->graph();
    if (audit_.target().is_regression() || graph.link == Activation::relu)
      return with_link_applied(graph);
    graph.link = Activation::identity;
    if (!audit_.compares_scores()) return graph;
    GraphBuilder builder(graph.inputs());
    const Value outputs = builder.embed(graph, builder.input());
    return simplified(builder.finish(builder.subtract(
        builder.select(outputs, {audit_.score}), builder.select(outputs, {audit_.score_minus}))));
  }

  // The outputs at a row, and then at one with another value in the column: the last input, or
  // with `is_next` one more than its own.
  [[nodiscard]] Graph paired(const Graph& graph, bool is_next) const {
    GraphBuilder builder(graph.inputs() + (is_next ? 0 : 1));
    std::vector<int> places = in_order(graph.inputs());
    const Value first = builder.select(builder.input(), places);
    std::vector<double> step(places.size());
    step[audit_.column] = 1;
    places[audit_.column] = graph.inputs();
    const Value second = is_next ? builder.add(first, Value(Constants(step)))
                                 : builder.select(builder.input(), places);
    return builder.finish(
        builder.concatenate({builder.embed(graph, first), builder.embed(graph, second)}));
  }

  // Bounds on the derivatives of the outputs by the column, in plain interval arithmetic.
  [[nodiscard]] Enclosed slopes(const std::optional<Graph>& derivative) const {
    if (!derivative) return kernels::entire<double>();
    Constants box;
    for (const Variable& variable : instance_.region)
      box.push_back(variable.is_integer
                        ? Enclosed{variable.least_value(), variable.greatest_value()}
                        : Enclosed{variable.lower.lo, variable.upper.hi});
    const Constants found = evaluate(*derivative, box);
    Enclosed all = kernels::empty<double>();
    for (std::size_t j = 0; j < found.size(); ++j)
      all = hull(all, is_empty(found[j]) ? kernels::entire<double>() : found[j]);
    return all;
  }

  [[nodiscard]] verify::Statement statement() {
    graph_ = network();
    verify::Statement made{{}, {}, instance_.region, {graph_}};
    Formula& formula = made.formula;
    const auto limit = [&](int output, int minus, const char* sign, Enclosed level) {
      return Condition{
          compare(formula, formula.input(output, minus), sign, formula.constant(level))};
    };
    const auto beats = [&](int first, int own, int other) {
      return limit(first + own, first + other, other < own ? ">" : ">=", {0, 0});
    };
    const Enclosed margin = point(audit_.margin.value_or(0));
    const int count = graph_.outputs();
    std::vector<Condition> ways;
    if (audit_.kind == Kind::robust) {
      const auto own = static_cast<int>(audit_.margin ? 0 : instance_.prediction);
      if (audit_.margin)
        ways = {limit(0, -1, ">", point(instance_.prediction) + margin),
                limit(0, -1, "<", point(instance_.prediction) - margin)};
      for (int other = 0; other < count; ++other) {
        if (other != own) ways.push_back(beats(0, other, own));
      }
      made.condition = Condition::any_of(std::move(ways));
      return made;
    }
    const std::optional<Graph> derivative = derivative_of(graph_, audit_.column);
    const Enclosed slope = slopes(derivative);
    Variable& column = made.inputs[audit_.column];
    if ((slope.lo >= 0 || audit_.kind == Kind::decreasing) &&
        (slope.hi <= 0 || audit_.kind == Kind::increasing)) {
      // The proof is done, which a domain without points tells the search.
      column = {column.name, point(1.0), point(0.0)};
      return made;
    }
    const char* wrong_way = audit_.kind == Kind::increasing ? "<" : ">";
    if (audit_.kind == Kind::ignores) {
      made.networks = {paired(graph_, false)};
      made.inputs.push_back(instance_.region[audit_.column]);
      if (audit_.compares_scores()) ways = {limit(1, 0, ">", margin)};
      for (int own = 0; !audit_.compares_scores() && own + 1 < count; ++own) {
        Condition& way = ways.emplace_back();
        std::vector<Condition> losses;
        for (int other = 0; other < count; ++other) {
          if (other != own) way.members.push_back(beats(0, own, other));
          if (other > own) losses.push_back(beats(count, other, own));
        }
        way.members.push_back(Condition::any_of(std::move(losses)));
      }
    } else if (column.is_integer) {
      made.networks = {paired(graph_, true)};
      column.upper = column.upper - point(1.0);
      ways = {limit(1, 0, wrong_way, {0, 0})};
    } else if (derivative) {
      made.networks = {*derivative};
      ways = {limit(0, -1, wrong_way, {0, 0})};
    } else {
      throw InputError(
          "this network has a function whose derivative Tessera does not know, so --increasing and "
          "--decreasing need the column in --integer");
    }
    made.condition = Condition::any_of(std::move(ways));
    return made;
  }

  // Two values of the column around a point of the wrong slope, between which the score is proved
  // to move the wrong way.
  [[nodiscard]] std::optional<std::array<double, 2>> pair_around(std::vector<double> at) const {
    const Variable& column = instance_.region[audit_.column];
    const double middle = at[audit_.column], sign = audit_.kind == Kind::increasing ? 1 : -1;
    const auto score = [&](double value) {
      at[audit_.column] = value;
      return point(sign) * evaluate(graph_, Constants(at))[0];
    };
    std::optional<std::array<double, 2>> best;
    double deepest = 0;
    for (int halvings = 0; halvings < 48; ++halvings) {
      const double step = std::ldexp(column.width().lo, -halvings);
      const double lo = std::max(middle - step, column.lower.hi),
                   hi = std::min(middle + step, column.upper.lo);
      const std::array ends{verify::simplest_within({lo, std::min(lo + step / 4, middle)}),
                            verify::simplest_within({std::max(hi - step / 4, middle), hi})};
      if (const double fall = (score(ends[0]) - score(ends[1])).lo; fall > deepest)
        deepest = fall, best = ends;
    }
    return best;
  }

  void take_witness(const std::vector<Enclosed>& inputs, Finding& found) const {
    std::vector<double> at(inputs.size());
    std::ranges::transform(inputs, at.begin(), verify::simplest_within);
    found.nearest = at;
    if (audit_.column < 0) return found.rows.push_back(row_at(instance_.region, at));
    const double own = at[audit_.column];
    const auto ends = audit_.kind == Kind::ignores                 ? std::array{own, at.back()}
                      : instance_.region[audit_.column].is_integer ? std::array{own, own + 1}
                                                                   : pair_around(at);
    if (!ends) found.verdict = Verdict::unknown;
    for (std::size_t i = 0; ends && i < ends->size(); ++i) {
      at[audit_.column] = ends->at(i);
      found.rows.push_back(row_at(instance_.region, at));
    }
  }

  const Context& context_;
  const Audit& audit_;
  std::uint64_t number_ = 0;
  Instance instance_;
  Graph graph_;
  std::optional<verify::Search> search_;
};

}  // namespace

std::unique_ptr<Prover> make_network_prover(const Context& context, const Audit& audit) {
  return std::make_unique<NetworkProver>(context, audit);
}

}  // namespace tessera::prove::audit
