#include "learn/clique/capacity.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>
#include <set>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "datasets/messages.hpp"
#include "learn/clique/stored.hpp"
#include "store/damage.hpp"

namespace tessera::clique {
namespace {

using kernel::Selection;

constexpr int usual_loads = 10;
constexpr std::uint64_t stored_pairs_in_a_step = 1 << 24;

struct Way {
  const char *key, *name;
  Selection selection;
  int steps;
  bool one_loser = false;
};

constexpr std::array ways{Way{"one_iteration", "one iteration", Selection::gwsta, 1},
                          Way{"wta", "local WTA", Selection::local, 8},
                          Way{"gwsta", "GWsTA", Selection::gwsta, 8},
                          Way{"glsko", "GLsKO", Selection::glsko, INT_MAX},
                          Way{"glsko_one", "GLsKO, singly", Selection::glsko, INT_MAX, true}};

// The formulas are those of Aliabadi et al., "Storing sparse messages in networks of neural
// cliques".
struct Plan {
  explicit Plan(const CapacityParameters& given)
      : source(given.seed, given.clusters, given.fanals, given.order),
        erasures(given.erasures),
        queries(given.queries),
        method(method_of(given.scoring, given.seed)) {
    if (erasures >= source.order)
      throw InputError("--erasures must be below --order, so that something is known");
    method.winners = source.order;
    std::set<std::uint64_t> ordered;
    for (const std::string& typed : split(join(given.messages, ","), ',')) {
      if (given.messages.empty()) break;
      const std::int64_t load = parse_integer(typed).value_or(0);
      if (load < 1)
        throw InputError(fmt::format("--messages must be integers above 0, not '{}'", typed));
      ordered.insert(load);
    }
    if (ordered.empty()) {
      const std::uint64_t step = usual_step();
      for (int i = 1; i <= usual_loads; ++i) ordered.insert(i * step);
    }
    loads.assign(ordered.begin(), ordered.end());
  }

  // Powers by squaring, which round alike on every machine.
  static double power(double base, std::uint64_t exponent) {
    double result = 1;
    for (; exponent > 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
    return result;
  }

  [[nodiscard]] double density_at(std::uint64_t load) const {
    const double pairs =
        1.0 * source.clusters * (source.clusters - 1) * source.symbols * source.symbols;
    return 1 - power(1 - 1.0 * source.order * (source.order - 1) / pairs, load);
  }

  [[nodiscard]] double error_at(std::uint64_t load) const {
    const std::uint64_t rivals = erasures * (source.symbols - 1ULL) +
                                 1ULL * source.symbols * (source.clusters - source.order);
    return 1 - power(1 - power(density_at(load), source.order - erasures), rivals);
  }

  // The first round number whose tenth multiple is nearly full.
  [[nodiscard]] std::uint64_t usual_step() const {
    for (std::uint64_t decade = 1;; decade *= 10) {
      for (const int times : {1, 2, 3, 5}) {
        const std::uint64_t load = usual_loads * times * decade;
        if (error_at(load) > 0.9 || density_at(load) > 0.9) return times * decade;
      }
    }
  }

  [[nodiscard]] double fanals() const { return 1.0 * source.clusters * source.symbols; }
  [[nodiscard]] double bytes() const { return 2 * kernel::Network::bytes_for(fanals()); }

  datasets::RandomMessages source;
  int erasures;
  std::uint64_t queries;
  kernel::Method method;
  std::vector<std::uint64_t> loads;
};

using Load = CapacityResult::Load;

Chart chart_of(const Plan& plan, const std::vector<Load>& loads) {
  const auto series = [&](const std::string& name, const auto& value_of) {
    Chart::Series made{name, {}};
    for (const Load& load : loads)
      made.points.push_back({static_cast<double>(load.messages), std::invoke(value_of, load)});
    return made;
  };
  Chart::Panel errors{
      "queries in error, %",
      {series("formula", [](const Load& load) { return 100 * load.formula_error; })}};
  for (std::size_t k = 0; k < ways.size(); ++k) {
    if (loads[0].errors.at(k))
      errors.series.push_back(series(
          ways[k].name, [k](const Load& load) { return 100 * load.errors.at(k).value_or(0); }));
  }
  return {fmt::format("{} clusters of {} fanals, order {}, {}", plan.source.clusters,
                      plan.source.symbols, plan.source.order, counted(plan.erasures, "erasure")),
          "messages stored",
          {errors,
           {"density",
            {series("formula", &Load::formula_density), series("measured", &Load::density)}}}};
}

class CapacityStudy final : public Job {
 public:
  CapacityStudy(Context& context, const CapacityParameters& given,
                std::function<void(const Chart&)> draw)
      : context_(context), cluster_(context.cluster()), plan_(given), draw_(std::move(draw)) {
    const double cells = 1.0 * plan_.source.clusters * plan_.source.symbols * plan_.source.order;
    context.offer_gpu(5e-10 * cells * static_cast<double>(plan_.queries * plan_.loads.size()) /
                              cluster_.size() / context.device().threads >
                          kernels::gpu_start_seconds,
                      plan_.bytes());
    context.require_memory(plan_.bytes(),
                           "a network of " + counted(std::llround(plan_.fanals()), "fanal"),
                           "lower --clusters or --fanals");
    for (int cluster = 0; cluster <= plan_.source.clusters; ++cluster)
      starts_.push_back(cluster * plan_.source.symbols);
    network_ = std::make_unique<kernel::Network>(context.device(), starts_);
  }

  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    if (saved == nullptr) return;
    saved->state.read(state_);
    store::expect(state_.loads.size() <= plan_.loads.size() && state_.asked <= plan_.queries);
    if (!cluster_.is_root()) state_.errors = {};
    if (state_.stored == 0) return;
    store::expect(state_.stored <=
                  plan_.loads.at(std::min(state_.loads.size(), plan_.loads.size() - 1)));
    adopt(read_links(store::Reader(saved->shards[0], shard_format), starts_.back()));
  }

  void step() override {
    if (state_.loads.size() == plan_.loads.size()) return finish();
    if (state_.stored < load()) return store();
    if (state_.asked < plan_.queries) return ask();
    close_load();
  }

  Next on_reduced(std::span<const std::uint64_t> /*sums*/) override {
    return digest_ ? Next::finish : Next::go_on;
  }

  Document save(store::Writer& shard) override {
    Document state = Document::of(State{state_.loads, state_.asked, state_.stored, all_errors()});
    if (state_.stored == 0) return state;
    const std::vector<kernels::BitWord> links = merged_links(context_, *network_);
    if (cluster_.is_root()) write_links(shard, links, starts_.back());
    return state;
  }

  [[nodiscard]] std::string phase() const override {
    return state_.loads.size() < plan_.loads.size() && state_.stored < load() ? "store" : "recall";
  }

  [[nodiscard]] Progress progress() const override {
    const double done = static_cast<double>(state_.loads.size()) +
                        static_cast<double>(state_.asked) / static_cast<double>(plan_.queries);
    return {done, static_cast<double>(plan_.loads.size()), counted(state_.stored, "message"),
            done + static_cast<double>(state_.stored)};
  }

  [[nodiscard]] Report report() const override {
    return report_of(CapacityResult{digest_, plan_.queries, state_.loads});
  }

 private:
  using Errors = std::array<std::uint64_t, ways.size()>;
  struct State {
    void fields(Archive& a) {
      a("loads", loads)("asked", asked)("errors", errors).optional("stored", stored);
    }
    std::vector<Load> loads;
    std::uint64_t asked = 0, stored = 0;
    Errors errors{};
  };

  [[nodiscard]] std::uint64_t load() const { return plan_.loads[state_.loads.size()]; }
  [[nodiscard]] bool tries(const Way& way) const {
    return way.selection != Selection::local || plan_.source.order == plan_.source.clusters;
  }

  // Takes up to `each` items for each rank, advances `done`, and returns this rank's range.
  [[nodiscard]] std::array<std::uint64_t, 2> share(std::uint64_t& done, std::uint64_t end,
                                                   std::uint64_t each) const {
    const std::uint64_t count = std::min(end - done, each * cluster_.size());
    const std::uint64_t first = std::exchange(done, done + count);
    return {first + count * cluster_.rank() / cluster_.size(),
            first + count * (cluster_.rank() + 1) / cluster_.size()};
  }

  void store() {
    const auto [first, end] =
        share(state_.stored, load(),
              stored_pairs_in_a_step / plan_.source.order / plan_.source.order + 1);
    kernel::Messages messages;
    for (std::uint64_t number = first; number < end; ++number) {
      plan_.source.append(number, messages.fanals);
      messages.close();
    }
    network_->store(messages);
    if (state_.stored == load()) adopt(merged_links(context_, *network_));
  }

  void adopt(const std::vector<kernels::BitWord>& links) {
    context_.device().copy(network_->bits(), host_view(links));
    connections_ = count_connections(links);
  }

  void ask() {
    const auto [first, end] =
        share(state_.asked, plan_.queries, context_.device().gpu ? 4096 : 256);
    kernel::Messages whole, queries;
    for (std::uint64_t query = first; query < end; ++query) {
      const std::uint64_t message = plan_.source.pick(query, load());
      plan_.source.append(message, whole.fanals);
      whole.close();
      plan_.source.append_erased(message, query, plan_.erasures, queries.fanals);
      queries.close();
    }
    for (std::size_t k = 0; k < ways.size(); ++k) {
      if (!tries(ways[k])) continue;
      kernel::Method method = plan_.method;
      method.selection = ways[k].selection;
      method.steps = ways[k].steps;
      method.one_loser = ways[k].one_loser;
      const kernel::Endings endings = network_->recall(queries, method, first);
      for (std::size_t i = 0; i < queries.size(); ++i)
        state_.errors[k] += std::ranges::equal(endings.active(i), whole[i]) ? 0 : 1;
    }
  }

  Errors all_errors() {
    Errors all = state_.errors;
    cluster_.all_reduce(host_view(all), Reduction::sum);
    return all;
  }

  void close_load() {
    const Errors all = all_errors();
    Load point{load(), density(connections_, starts_), plan_.density_at(load()),
               plan_.error_at(load())};
    for (std::size_t k = 0; k < ways.size(); ++k) {
      if (tries(ways[k]))
        point.errors.at(k) = static_cast<double>(all[k]) / static_cast<double>(plan_.queries);
    }
    state_.loads.push_back(point);
    state_.errors = {};
    state_.asked = 0;
  }

  void finish() {
    digest_ = Digest().add(Document::of(state_.loads).dump()).hex();
    if (draw_ && cluster_.is_root()) draw_(chart_of(plan_, state_.loads));
  }

  Context& context_;
  Cluster& cluster_;
  Plan plan_;
  std::function<void(const Chart&)> draw_;
  std::vector<int> starts_;
  std::unique_ptr<kernel::Network> network_;
  State state_;  // Its errors are only this rank's, at the current load.
  std::uint64_t connections_ = 0;
  std::optional<std::string> digest_;
};

}  // namespace

void CapacityParameters::declare(Declarer& d) {
  d.group("Network");
  d("clusters", clusters, "N", "Number of clusters, each of which stands for a column.");
  d("fanals", fanals, "N", "Number of fanals in each cluster, each of which stands for a symbol.");
  d("order", order, "N", "Number of clusters that each random message uses.");
  d.group("Study");
  d("erasures", erasures, "N", "Number of a message's symbols that are erased to make a query.")
      .at_least(0);
  d("messages", messages, "N,N,...",
    "The numbers of stored messages at which to measure. The default is ten loads, up to where one "
    "iteration nearly always fails.");
  d("queries", queries, "N", "Number of queries at each load.");
  d("seed", seed, "N", "Random seed for the messages and the queries.").at_least(0);
  d("output", output, "FILE", "Plot the error rates to this .svg or .png file.").output();
  scoring.declare(d);
}

void CapacityParameters::check() const { const Plan plan(*this); }

void CapacityResult::Load::fields(Archive& a) {
  a("messages", messages)("density", density)
      .at("formula")("density", formula_density)("error", formula_error);
  Archive by_way = a.at("errors");
  for (std::size_t k = 0; k < ways.size(); ++k) by_way.optional(ways[k].key, errors.at(k));
}

Lines CapacityResult::describe() const {
  Lines lines;
  for (const Load& load : loads) {
    std::string heading = "density  formula";
    std::string line = fmt::format("{:7.3f}  {:6.2f}%", load.density, 100 * load.formula_error);
    for (std::size_t k = 0; k < ways.size(); ++k) {
      if (!load.errors.at(k)) continue;
      const std::size_t width = std::max<std::size_t>(std::string(ways[k].name).size(), 7);
      heading += fmt::format("  {:>{}}", ways[k].name, width);
      line += fmt::format("  {:{}.2f}%", 100 * *load.errors.at(k), width - 1);
    }
    if (lines.all.empty()) lines.say("messages", heading);
    lines.say(format_count(load.messages), line);
  }
  if (digest) lines.say("digest", *digest);
  return lines;
}

std::unique_ptr<Job> make_capacity_study(Context& context, const CapacityParameters& given,
                                         std::function<void(const Chart&)> draw) {
  return std::make_unique<CapacityStudy>(context, given, std::move(draw));
}

}  // namespace tessera::clique
