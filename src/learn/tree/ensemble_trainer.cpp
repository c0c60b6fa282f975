#include "learn/tree/ensemble_trainer.hpp"

#include <utility>

#include "core/require.hpp"

namespace tessera::tree {
namespace {

// The route's children start at `left`.
kernel::Route route_of(const TreeNode& node, const Binning& binning, int left) {
  if (node.is_leaf()) return {};
  kernel::Route route{node.feature, left, -1, {}, 0};
  const kernel::Feature feature = binning.features()[node.feature];
  if (!feature.categorical) {
    route.goes_left =
        kernel::bins_up_to(std::min(binning.bin_of(node.feature, node.threshold), feature.bins - 1),
                           feature.bins, node.missing_left);
    return route;
  }
  kernel::BinSet listed;
  for (const double value : node.listed) listed.add(binning.bin_of(node.feature, value));
  for (int bin = 0; bin < feature.bins; ++bin) {
    if (listed.has(bin) == node.listed_left) route.goes_left.add(bin);
  }
  if (node.missing_left) route.goes_left.add(feature.bins);
  return route;
}

}  // namespace

EnsembleTrainer::EnsembleTrainer(Context& context, const Settings& settings, const Input& input,
                                 kernel::Backend& backend, RowStore& rows, int at_once,
                                 bool is_local, TrainedTrees& ensemble, int scored_trees,
                                 Seconds& seconds)
    : context_(context),
      settings_(settings),
      rows_(rows),
      backend_(backend),
      ensemble_(ensemble),
      seconds_(seconds),
      at_once_(at_once),
      gradients_(context, settings, input.scale(), input.binning(), ensemble, rows, input.numbers(),
                 at_once),
      builder_(settings, gradients_.scale(), input.binning(), input.picks()) {
  if (is_local) {
    const Timed timed(seconds["broadcast"]);
    local_ = std::make_unique<LocalForest>(context, settings, input, backend, rows, ensemble,
                                           at_once, unfinished_, seconds);
    local_->begin(static_cast<int>(ensemble.trees.size()));
  }
  if (!is_local) whole_ = DeviceGrower::make(context, builder_, rows, at_once, seconds);
  if (validates_on_host(settings))
    validation_rows_.emplace(context, ensemble, input.data().rows_of(Set::validation).value(), 1,
                             input.scale().class_weights);
  scored_.first_tree = scored_trees;
  replay();
}

// A pass that adds to the scores is finished first, so that all rows have the same trees.
void EnsembleTrainer::save(store::Writer& shard) {
  while (pass_ == Pass::score && is_counting()) count_chunk();
  if (scored_trees() > 0) gradients_.save_scores(shard);
  if (local_) return local_->save(shard);
  if (context_.cluster().is_root())
    unfinished_.save(shard, has_begun_trees_ ? &builder_ : nullptr,
                     static_cast<int>(ensemble_.trees.size()));
}

void EnsembleTrainer::load(std::span<const store::Location> shards) {
  if (scored_.first_tree > 0) gradients_.load_scores(shards);
  const auto first = static_cast<int>(ensemble_.trees.size());
  unfinished_.load(shards, first,
                   [&](int tree) { return !local_ || local_->will_grow(tree, first); });
}

std::size_t EnsembleTrainer::searched_nodes() const {
  if (!local_ && !context_.cluster().is_root()) return 0;
  return unfinished_.searched_nodes() + (local_             ? local_->searched_nodes()
                                         : has_begun_trees_ ? builder_.searched_nodes()
                                                            : 0);
}

bool EnsembleTrainer::is_counting() const {
  if (pass_ == Pass::grow_locally) return local_->is_growing();
  return pass_ == Pass::grow ? grower_->is_counting() : !done() && next_chunk_ < rows_.chunks();
}

void EnsembleTrainer::count_chunk() {
  if (pass_ == Pass::grow) return grower_->count_chunk();
  if (pass_ == Pass::grow_locally) return local_->grow_a_little();
  const Timed timed(seconds_["weigh"]);
  if (pass_ == Pass::select) return quantiles_.count(next_chunk_++);
  pass_ == Pass::score
      ? gradients_.score(next_chunk_++, scored_)
      : gradients_.draw(next_chunk_++, static_cast<int>(ensemble_.trees.size()), growing_);
}

void EnsembleTrainer::settle() {
  next_chunk_ = 0;
  if (pass_ == Pass::score) return close_scoring();
  if (pass_ == Pass::select) {
    const Timed timed(seconds_["weigh"]);
    quantiles_.settle();
    if (quantiles_.done()) end_selecting();
    return;
  }
  if (pass_ == Pass::grow_locally) {
    local_->collect(ensemble_, gradients_);
    scored_ = {.first_tree = static_cast<int>(ensemble_.trees.size())};
    local_->begin(scored_.first_tree);
    pass_ = Pass::score;
    return;
  }
  if (pass_ == Pass::draw && whole_ && unfinished_.is_empty()) {
    grower_.reset();
    const auto first = static_cast<int>(ensemble_.trees.size());
    return end_growing(
        whole_->grow(gradients_, first, gradients_.close_drawing(growing_), ensemble_));
  }
  pass_ == Pass::draw ? begin_trees() : grower_->settle();
  if (!grower_->done()) return;
  const Timed timed(seconds_["harvest"]);
  CollectedTrees grown = collect_trees(builder_, ensemble_);
  grown.routes = grower_->routes();
  end_growing(std::move(grown));
}

// The nodes come level by level, so a single tree's keep their numbers.
CollectedTrees EnsembleTrainer::routed(std::span<const Tree> trees) {
  std::vector<kernel::Route> routes;
  std::vector<double> values;
  std::vector<std::pair<int, int>> order;
  order.reserve(trees.size());
  for (int tree = 0; tree < std::ssize(trees); ++tree) order.emplace_back(tree, 0);
  for (std::size_t i = 0; i < order.size(); ++i) {
    const int tree = order[i].first;
    const TreeNode& node = trees[tree][order[i].second];
    routes.push_back(route_of(node, builder_.binning(), static_cast<int>(order.size())));
    ensemble_.append_values(node, values);
    if (!node.is_leaf()) order.insert(order.end(), {{tree, node.left}, {tree, node.left + 1}});
  }
  if (routes_.size() <= routes.size()) routes_ = {context_.device(), routes.size() + 1};
  return {std::vector<Tree>(trees.size()), std::move(values),
          upload_to(routes_, context_.device(), routes)};
}

// Takes the next few of the trees whose predictions the scores lack.
void EnsembleTrainer::replay() {
  const Timed timed(seconds_["harvest"]);
  const int first = scored_trees();
  const int trees = std::min(at_once_, static_cast<int>(ensemble_.trees.size()) - first);
  CollectedTrees replayed = routed(std::span(ensemble_.trees).subspan(first, trees));
  scored_ = gradients_.on_device(replayed, first, false);
}

std::size_t EnsembleTrainer::rounds_to_keep() const {
  return ensemble_.is_forest() ? rounds()
                               : settings_.given.validation.kept_epochs(ensemble_.history);
}

void EnsembleTrainer::validate(Epoch& round) {
  const Validation& validation = settings_.given.validation;
  if (validation.fraction() > 0) {
    round.validation_loss = set_metrics_[1].loss;
    round.scores[Set::validation] = set_metrics_[1].score;
  }
  if (!validation_rows_) return;
  validation_rows_->advance(ensemble_.trees.size());
  if (!validation.file.empty()) {
    const auto standing = validation_rows_->standing();
    if (!standing) throw InputError("no row of --validation-file has a label that the model knows");
    round.validation_loss = standing->loss;
    round.scores[Set::validation] = standing->score;
  }
  if (validation.metric && validation.metric != ensemble_.history.metric)
    ensemble_.history.note_validation(
        round, *validation.metric,
        validation_rows_->measures(positive_class(ensemble_.target, validation.positive)));
}

void EnsembleTrainer::close_scoring() {
  set_metrics_ = gradients_.close_scoring();
  if (scored_trees() < std::ssize(ensemble_.trees)) return replay();
  require(ensemble_.is_forest() || settings_.given.validation.fraction() == 0 ||
              set_metrics_[1].rows > 0,
          "no row with a label is left for --validation");
  if (!ensemble_.is_forest() && std::cmp_less(ensemble_.history.size(), rounds())) {
    Epoch& round = ensemble_.history.epochs.emplace_back(Epoch{.loss = set_metrics_[0].loss});
    round.scores[Set::training] = set_metrics_[0].score;
    validate(round);
  }
  const bool gives_up = settings_.given.validation.stops(ensemble_.history);
  pass_ = rounds() == settings_.rounds || gives_up ? Pass::none
          : local_                                 ? Pass::grow_locally
                                                   : Pass::draw;
  growing_ = std::min(at_once_, (settings_.rounds - rounds()) * ensemble_.trees_in_a_round());
}

void EnsembleTrainer::begin_trees() {
  const auto first = static_cast<int>(ensemble_.trees.size());
  builder_.begin_trees(first, gradients_.close_drawing(growing_));
  unfinished_.hand_over(builder_, first);
  has_begun_trees_ = true;
  pass_ = Pass::grow;
  if (grower_) return grower_->restart();
  grower_ = std::make_unique<Grower>(context_, builder_, backend_, rows_,
                                     std::bind_front(&GradientStore::fetch, &gradients_), seconds_);
}

// A tree counts as unfinished until its leaves have their quantiles.
void EnsembleTrainer::end_growing(CollectedTrees grown) {
  if (ensemble_.loss != Loss::quantile) return take(std::move(grown));
  const kernel::Route* routes = routed(grown.trees).routes;
  quantiles_.begin(std::move(grown.trees[0]), routes);
  pass_ = Pass::select;
}

void EnsembleTrainer::end_selecting() {
  CollectedTrees grown{{quantiles_.finish(ensemble_)}, {}, routes_.data()};
  for (const TreeNode& node : grown.trees[0]) ensemble_.append_values(node, grown.values);
  take(std::move(grown));
}

void EnsembleTrainer::take(CollectedTrees grown) {
  scored_ = gradients_.on_device(grown, static_cast<int>(ensemble_.trees.size()), true);
  std::ranges::move(grown.trees, std::back_inserter(ensemble_.trees));
  has_begun_trees_ = false;
  pass_ = Pass::score;
}

}  // namespace tessera::tree
