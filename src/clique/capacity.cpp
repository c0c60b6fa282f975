#include "clique/capacity.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>
#include <set>

#include "clique/memory.hpp"
#include "core/digest.hpp"
#include "core/text.hpp"
#include "datasets/messages.hpp"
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

std::vector<Option> capacity_options() {
  using enum OptionType;
  std::vector<Option> options{
      {"clusters", count, "N", "of the network", "100"},
      {"fanals", count, "N", "in each cluster", "64"},
      {"order", count, "N", "the clusters that a message uses", "12"},
      {"erasures", whole, "N", "of those, the ones that a query lacks", "3"},
      {"messages", texts, "N,N,...",
       "the loads to try (default: ten, up to where one iteration nearly always fails)"},
      {"queries", count, "N", "at each load", "10000"},
      {"seed", whole, "N", "of the messages and queries", "1"},
      {.name = "output",
       .type = path,
       .value_name = "FILE",
       .help = "draw the errors here, as .svg or .png",
       .letter = 'o',
       .defines_job = false}};
  std::ranges::copy(score_options(), std::back_inserter(options));
  return options;
}

// The formulas are those of Aliabadi et al., "Storing sparse messages in networks of neural
// cliques".
struct Plan {
  explicit Plan(const Options& options)
      : source(options.integer("seed"), options.integer("clusters"), options.integer("fanals"),
               options.integer("order")),
        erasures(static_cast<int>(std::min<std::int64_t>(options.integer("erasures"), INT_MAX))),
        queries(options.integer("queries")),
        method(scoring(options)) {
    if (erasures >= source.order)
      throw InputError("--erasures must be below --order, so that something is known");
    method.winners = source.order;
    std::set<std::uint64_t> ordered;
    for (const std::string& typed : split(join(options.texts("messages"), ","), ',')) {
      if (!options.has("messages")) break;
      const std::int64_t load = parse_integer(typed).value_or(0);
      if (load < 1)
        throw InputError(fmt::format("--messages must be whole numbers above 0, not '{}'", typed));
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
  void require_room(Context& context) const {
    context.require_memory(bytes(), "a network of " + counted(std::llround(fanals()), "fanal"),
                           "lower --clusters or --fanals");
  }

  datasets::RandomMessages source;
  int erasures;
  std::uint64_t queries;
  kernel::Method method;
  std::vector<std::uint64_t> loads;
};

void describe_result(const Json& result, Report& report) {
  std::string heading = "density  formula";
  for (const Json& point : result.at("loads")) {
    std::string line = fmt::format("{:7.3f}  {:6.2f}%", point.at("density").get<double>(),
                                   100 * point.at("formula").at("error").get<double>());
    for (const Way& way : ways) {
      if (!point.at("errors").contains(way.key)) continue;
      const std::size_t width = std::max<std::size_t>(std::string(way.name).size(), 7);
      heading += fmt::format("  {:>{}}", way.name, width);
      line += fmt::format("  {:{}.2f}%", 100 * point["errors"][way.key].get<double>(), width - 1);
    }
    if (&point == &result.at("loads").front()) report.say("messages", heading);
    report.say(format_count(point.at("messages")), line);
  }
  if (!result.at("digest").is_null()) report.say("digest", result.at("digest"));
}

Chart chart_of(const Plan& plan, const Json& points) {
  const auto series = [&](const std::string& name, const std::string& path, double factor) {
    Chart::Series made{name, {}};
    for (const Json& point : points)
      made.points.push_back({point.at("messages").get<double>(),
                             factor * point.at(Json::json_pointer(path)).get<double>()});
    return made;
  };
  Chart::Panel errors{"queries in error, %", {series("formula", "/formula/error", 100)}};
  for (const Way& way : ways) {
    if (points[0].at("errors").contains(way.key))
      errors.series.push_back(series(way.name, std::string("/errors/") + way.key, 100));
  }
  return {
      fmt::format("{} clusters of {} fanals, order {}, {}", plan.source.clusters,
                  plan.source.symbols, plan.source.order, counted(plan.erasures, "erasure")),
      "messages stored",
      {errors,
       {"density", {series("formula", "/formula/density", 1), series("measured", "/density", 1)}}}};
}

class CapacityStudy final : public Job {
 public:
  CapacityStudy(Context& context, const Options& options, std::function<void(const Chart&)> draw)
      : context_(context), cluster_(context.cluster()), plan_(options), draw_(std::move(draw)) {
    const double cells = 1.0 * plan_.source.clusters * plan_.source.symbols * plan_.source.order;
    context.offer_gpu(5e-10 * cells * static_cast<double>(plan_.queries * plan_.loads.size()) /
                              cluster_.size() / context.device().threads >
                          kernels::gpu_start_seconds,
                      plan_.bytes());
    plan_.require_room(context);
    for (int cluster = 0; cluster <= plan_.source.clusters; ++cluster)
      starts_.push_back(cluster * plan_.source.symbols);
    network_ = std::make_unique<kernel::Network>(context.device(), starts_);
  }

  void start(const Json& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    if (saved == nullptr) return;
    points_ = saved->state.at("loads");
    asked_ = saved->state.at("asked");
    store::expect(points_.is_array() && points_.size() <= plan_.loads.size() &&
                  asked_ <= plan_.queries);
    if (cluster_.is_root()) saved->state.at("errors").get_to(errors_);
    stored_ = saved->state.value("stored", std::uint64_t{0});
    if (stored_ == 0) return;
    store::expect(stored_ <= plan_.loads.at(std::min(points_.size(), plan_.loads.size() - 1)));
    adopt(read_links(store::Reader(saved->shards[0], shard_format), starts_.back()));
  }

  void step() override {
    if (points_.size() == plan_.loads.size()) return finish();
    if (stored_ < load()) return store();
    if (asked_ < plan_.queries) return ask();
    close_load();
  }

  Next agree(std::span<const std::uint64_t> /*sums*/) override {
    return digest_.is_null() ? Next::go_on : Next::finish;
  }

  Json save(store::Writer& shard) override {
    Json state{
        {"loads", points_}, {"asked", asked_}, {"errors", all_errors()}, {"stored", stored_}};
    if (stored_ == 0) return state;
    const std::vector<kernels::BitWord> links = merged_links(context_, *network_);
    if (cluster_.is_root()) write_links(shard, links, starts_.back());
    return state;
  }

  [[nodiscard]] std::string phase() const override {
    return points_.size() < plan_.loads.size() && stored_ < load() ? "store" : "recall";
  }

  [[nodiscard]] Progress progress() const override {
    const double done = static_cast<double>(points_.size()) +
                        static_cast<double>(asked_) / static_cast<double>(plan_.queries);
    return {done, static_cast<double>(plan_.loads.size()), counted(stored_, "message"),
            done + static_cast<double>(stored_)};
  }

  [[nodiscard]] Report report() const override {
    Report report{{{"digest", digest_}, {"queries", plan_.queries}, {"loads", points_}}, {}};
    describe_result(report.values, report);
    return report;
  }

 private:
  using Errors = std::array<std::uint64_t, ways.size()>;

  [[nodiscard]] std::uint64_t load() const { return plan_.loads[points_.size()]; }
  [[nodiscard]] bool tries(const Way& way) const {
    return way.selection != Selection::local || plan_.source.order == plan_.source.clusters;
  }

  // This rank's part of the next `each` for each rank, from `done` on, which it moves.
  [[nodiscard]] std::array<std::uint64_t, 2> share(std::uint64_t& done, std::uint64_t end,
                                                   std::uint64_t each) const {
    const std::uint64_t count = std::min(end - done, each * cluster_.size());
    const std::uint64_t first = std::exchange(done, done + count);
    return {first + count * cluster_.rank() / cluster_.size(),
            first + count * (cluster_.rank() + 1) / cluster_.size()};
  }

  void store() {
    const auto [first, end] = share(
        stored_, load(), stored_pairs_in_a_step / plan_.source.order / plan_.source.order + 1);
    kernel::Messages messages;
    for (std::uint64_t number = first; number < end; ++number) {
      plan_.source.append(number, messages.fanals);
      messages.close();
    }
    network_->store(messages);
    if (stored_ == load()) adopt(merged_links(context_, *network_));
  }

  void adopt(const std::vector<kernels::BitWord>& links) {
    context_.device().copy(network_->bits(), host_view(links));
    connections_ = count_connections(links);
  }

  void ask() {
    const auto [first, end] = share(asked_, plan_.queries, context_.device().gpu ? 4096 : 256);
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
        errors_[k] += std::ranges::equal(endings.active(i), whole[i]) ? 0 : 1;
    }
  }

  Errors all_errors() {
    Errors all = errors_;
    cluster_.all_reduce(host_view(all), Reduction::sum);
    return all;
  }

  void close_load() {
    const Errors all = all_errors();
    Json point{
        {"messages", load()},
        {"density", density(connections_, starts_)},
        {"formula", {{"density", plan_.density_at(load())}, {"error", plan_.error_at(load())}}}};
    for (std::size_t k = 0; k < ways.size(); ++k) {
      if (tries(ways[k]))
        point["errors"][ways[k].key] =
            static_cast<double>(all[k]) / static_cast<double>(plan_.queries);
    }
    points_.push_back(point);
    errors_ = {};
    asked_ = 0;
  }

  void finish() {
    digest_ = Digest().add(points_.dump()).hex();
    if (draw_ && cluster_.is_root()) draw_(chart_of(plan_, points_));
  }

  Context& context_;
  Cluster& cluster_;
  Plan plan_;
  std::function<void(const Chart&)> draw_;
  std::vector<int> starts_;
  std::unique_ptr<kernel::Network> network_;
  std::uint64_t stored_ = 0, connections_ = 0, asked_ = 0;
  Errors errors_{};  // this rank's, at this load
  Json points_ = Json::array(), digest_;
};

}  // namespace

JobKind capacity_kind() {
  return {"capacity",
          "Measure a clique network's errors against its load, beside the formulas",
          "tessera capacity --clusters 100 --fanals 64 --order 12 --erasures 3 -o capacity.png",
          capacity_options,
          nullptr,
          describe_result,
          [](Context& /*context*/, const Options& options, bool /*reads_all*/) {
            const Plan plan(options);
          },
          {{"store", "recall"},
           "the queries",
           [](Options& options, int factor) {
             options.set("queries", std::to_string(options.integer("queries") * factor));
           },
           [](const Json& result) { return Scaling::Work{result.at("queries")}; }}};
}

std::unique_ptr<Job> make_capacity_study(Context& context, const Options& options,
                                         std::function<void(const Chart&)> draw) {
  return std::make_unique<CapacityStudy>(context, options, std::move(draw));
}

}  // namespace tessera::clique
