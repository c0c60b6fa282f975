#include "tree/grove.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "jobs/job.hpp"
#include "tree/grown.hpp"

namespace tessera::tree {
namespace {

using kernel::Loss;

// Of a class's score. Without --l2, a leaf of nearly certain rows could ask for any step.
constexpr double longest_step = 32;

Loss loss_for(const Settings& settings, const datasets::Target& target) {
  if (settings.kind == Kind::forest) return Loss::none;
  if (target.is_regression()) return Loss::squared;
  if (settings.loss == "logistic" && target.classes.size() != 2)
    throw InputError(
        fmt::format("--loss logistic is for two classes, and there are {}; use softmax",
                    target.classes.size()));
  return target.classes.size() == 2 && settings.loss != "softmax" ? Loss::logistic : Loss::softmax;
}

// Its children start at `left`.
kernel::Route route_of(const Node& node, const Binning& binning, int left) {
  if (node.is_leaf()) return {};
  kernel::Route route{node.feature, left, -1, {}, 0};
  const kernel::Feature feature = binning.features()[node.feature];
  const int last = binning.bin_of(node.feature, node.threshold);
  kernel::BinSet listed;
  for (const double value : node.listed) listed.add(binning.bin_of(node.feature, value));
  for (int bin = 0; bin < feature.bins; ++bin) {
    if (feature.categorical ? listed.has(bin) == node.listed_left : bin <= last)
      route.goes_left.add(bin);
  }
  if (node.missing_left) route.goes_left.add(feature.bins);
  return route;
}

}  // namespace

Ensemble begin_ensemble(const Settings& settings, const datasets::Schema& schema,
                        const datasets::Target& target, const Scale& scale,
                        const std::vector<Sum>& sums) {
  if (scale.weight(sums.data()) == 0) throw InputError("all training rows have the weight 0");
  if (const double range = target.most - target.least;
      target.is_regression() && (range > 1e150 || (range > 0 && range < 1e-150)))
    throw InputError(
        fmt::format("the labels span {:g}, whose square no double holds; rescale them", range));
  Ensemble made = empty_ensemble(schema, target, loss_for(settings, target),
                                 target.is_regression() ? scale.mean(sums.data()) : 0);
  const auto share = [&](int k) {
    return std::max(static_cast<double>(sums[k]) / scale.weight(sums.data()), 1e-12);
  };
  for (int k = 1; made.has_softmax() && k < made.outputs(); ++k)
    made.bases[k] = made.rounded(kernel::logarithm(share(k) / share(0)));
  return made;
}

double least_score_bytes(const Context& context, const Settings& settings,
                         const datasets::Target& target, std::uint64_t rows) {
  const Ensemble shape = empty_ensemble({}, target, loss_for(settings, target), 0);
  return 4 * std::ceil(static_cast<double>(rows) / context.cluster().size()) *
         Ledgers::bytes_for_a_row(shape, shape.is_forest() ? 1 : shape.trees_in_a_round());
}

int trees_at_once(Context& context, const Settings& settings, const datasets::Target& target,
                  std::uint64_t rows) {
  const Ensemble shape = empty_ensemble({}, target, loss_for(settings, target), 0);
  const double own_rows = std::ceil(static_cast<double>(rows) / context.cluster().size());
  const auto bytes_for = [&](int trees) {
    return 4 * own_rows * Ledgers::bytes_for_a_row(shape, trees);
  };
  // A GPU needs many rows to be full, and ranks gain from fewer messages.
  const double usual = context.device().gpu           ? std::clamp(0x1p23 / own_rows, 4.0, 50.0)
                       : context.cluster().size() > 1 ? 8
                                                      : 2;
  std::array trees{!shape.is_forest()
                       ? shape.trees_in_a_round()
                       : std::min(settings.at_once > 0 ? settings.at_once : static_cast<int>(usual),
                                  settings.rounds)};
  while (shape.is_forest() && trees[0] > 1 &&
         bytes_for(trees[0]) > static_cast<double>(context.memory()))
    trees[0] /= 2;
  context.cluster().all_reduce(host_view(trees), Reduction::min);
  if (bytes_for(trees[0]) > static_cast<double>(context.memory()))
    throw InputError(fmt::format(
        "the scores of a rank's {} need --memory {:.0f}M, and {} is allowed; raise that, or use "
        "more ranks",
        counted(std::llround(own_rows), "row"), std::ceil(bytes_for(trees[0]) / (1 << 20)),
        format_size(static_cast<double>(context.memory()))));
  return trees[0];
}

Grove::Grove(Context& context, const Settings& settings, const Scale& scale, const Binning& binning,
             kernel::Backend& backend, RowStore& rows, const RowNumbers& numbers, int at_once,
             Ensemble& ensemble, int scored_trees, Seconds& seconds)
    : context_(context),
      settings_(settings),
      binning_(binning),
      backend_(backend),
      ensemble_(ensemble),
      seconds_(seconds),
      at_once_(at_once),
      ledgers_(context, settings, scale, binning, ensemble, rows, numbers, at_once),
      sapling_(settings, ledgers_.scale(), static_cast<int>(binning.features().size()),
               settings.picks_among(binning.features().size(), ensemble.target.is_regression())) {
  scored_.first_tree = scored_trees;
  replay();
}

// A pass that adds to the scores is finished first, so that all rows have the same trees.
void Grove::save(store::Writer& shard) {
  while (pass_ == Pass::score && is_counting()) count_chunk();
  if (scored_trees() > 0) ledgers_.scores().save(shard);
  if (is_planted_ && context_.cluster().is_root()) sapling_.save(shard);
}

// More growing trees than fit here are started again.
void Grove::load(std::span<const std::filesystem::path> shards) {
  if (scored_.first_tree > 0) ledgers_.scores().load(shards);
  const store::Reader shard(shards[0], shard_format);
  if (!shard.has("nodes")) return;
  sapling_.load(shard, binning_, static_cast<int>(ensemble_.trees.size()));
  is_planted_ = sapling_.roots() <= at_once_;
}

bool Grove::is_counting() const {
  return pass_ == Pass::grow ? grower_->is_counting() : !done() && next_chunk_ < ledgers_.chunks();
}

void Grove::count_chunk() {
  if (pass_ == Pass::grow) return grower_->count_chunk();
  const Stopwatch taken;
  pass_ == Pass::score
      ? ledgers_.score(next_chunk_++, scored_)
      : ledgers_.draw(next_chunk_++, static_cast<int>(ensemble_.trees.size()), growing_);
  seconds_["weigh"] += taken.seconds();
}

void Grove::settle() {
  next_chunk_ = 0;
  if (pass_ == Pass::score) return close_scoring();
  pass_ == Pass::draw ? plant() : grower_->settle();
  if (grower_->done()) harvest();
}

const double* Grove::upload_values(std::vector<double> values) {
  for (double& value : values) value /= ledgers_.label_span();
  if (values_.size() < values.size()) values_ = {context_.device(), 2 * values.size()};
  return upload_to(values_, context_.device(), values);
}

// Takes the next few of the trees whose answers the rows lack.
void Grove::replay() {
  const int first = scored_trees();
  const int trees = std::min(at_once_, static_cast<int>(ensemble_.trees.size()) - first);
  std::vector<std::pair<int, int>> order;
  order.reserve(trees);
  for (int tree = first; tree < first + trees; ++tree) order.emplace_back(tree, 0);
  std::vector<kernel::Route> routes;
  std::vector<double> values;
  for (std::size_t i = 0; i < order.size(); ++i) {
    const int tree = order[i].first;
    const Node& node = ensemble_.trees[tree][order[i].second];
    routes.push_back(route_of(node, binning_, static_cast<int>(order.size())));
    ensemble_.append_values(node, values);
    if (!node.is_leaf()) order.insert(order.end(), {{tree, node.left}, {tree, node.left + 1}});
  }
  scored_ = {upload_to(routes_, context_.device(), routes), upload_values(std::move(values)), first,
             trees};
}

std::size_t Grove::rounds_to_keep() const {
  if (settings_.patience == 0 || ensemble_.history.empty()) return rounds();
  return std::ranges::min_element(ensemble_.history, {},
                                  [](const auto& round) { return round.at(2); }) -
         ensemble_.history.begin() + 1;
}

void Grove::close_scoring() {
  standings_ = ledgers_.close_scoring();
  if (scored_trees() < std::ssize(ensemble_.trees)) return replay();
  if (settings_.tuning_share > 0 && standings_[1].rows == 0)
    throw InputError("no row with a label is left for --validation");
  if (!ensemble_.is_forest() && std::ssize(ensemble_.history) < rounds()) {
    std::vector<double>& round = ensemble_.history.emplace_back();
    for (int set = 0; set < (settings_.tuning_share > 0 ? 2 : 1); ++set)
      round.insert(round.end(), {standings_.at(set).loss, standings_.at(set).score});
  }
  const bool gives_up = settings_.patience > 0 &&
                        std::cmp_greater_equal(rounds() - rounds_to_keep(), settings_.patience);
  pass_ = rounds() == settings_.rounds || gives_up ? Pass::none : Pass::draw;
  growing_ = is_planted_
                 ? sapling_.roots()
                 : std::min(at_once_, (settings_.rounds - rounds()) * ensemble_.trees_in_a_round());
}

void Grove::plant() {
  const std::vector<Sum> sums = ledgers_.close_drawing(growing_);
  if (!std::exchange(is_planted_, true))
    sapling_.plant(static_cast<int>(ensemble_.trees.size()), sums);
  pass_ = Pass::grow;
  if (grower_) return grower_->restart();
  grower_ = std::make_unique<Grower>(context_, settings_, ledgers_.scale(), binning_, backend_,
                                     ledgers_, sapling_, seconds_);
}

void Grove::harvest() {
  const Stopwatch taken;
  Grown grown = grown_from(sapling_, binning_, ledgers_.scale(), false);
  // Rows may have gone on below a split that a limit on leaves then undid.
  std::vector<std::size_t> leaves(grown.nodes.size());
  std::vector<double> values;
  for (std::size_t i = 0; i < leaves.size(); ++i) {
    Node& node = grown.nodes[i];
    if (!ensemble_.is_forest()) {
      const double step = std::isfinite(node.value) ? node.value : 0;
      node.value = ensemble_.rounded(
          settings_.learning_rate *
          (ensemble_.has_softmax() ? std::clamp(step, -longest_step, longest_step) : step));
    }
    const int parent = sapling_.nodes()[i].parent;
    leaves[i] = parent < 0 || grown.split[parent] ? i : leaves[parent];
    ensemble_.append_values(grown.nodes[leaves[i]], values);
  }
  scored_ = {grower_->routes(), upload_values(std::move(values)),
             static_cast<int>(ensemble_.trees.size()), growing_, true};
  for (int root = 0; root < growing_; ++root)
    ensemble_.trees.push_back(cut_back(grown.nodes, grown.split, root));
  is_planted_ = false;
  pass_ = Pass::score;
  seconds_["harvest"] += taken.seconds();
}

}  // namespace tessera::tree
