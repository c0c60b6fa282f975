#include "learn/tree/gradient_store.hpp"

#include <bit>
#include <utility>

#include "kernels/device/tasks.hpp"
#include "kernels/tree/quantile_rule.hpp"

namespace tessera::tree {
namespace {

using kernel::GradientChunk;

constexpr double largest_term = 0x1p26;  // of a row, with an ensemble's headroom
constexpr float min_extreme = 1e-20F;

long long blocks_of(const GradientChunk& gradients) {
  return (gradients.rows.count + gradients.block - 1) / gradients.block;
}

}  // namespace

// A forest takes each row a Poisson number of times, as a bootstrap of many rows does.
kernel::Bags bags_for(const Settings& settings) {
  kernel::Bags bags{Random{settings.seed}(Purpose::bags, 0, 0).v[0]};
  const auto as_word = [](double chance) {
    return static_cast<std::uint32_t>(std::min(chance * 0x1p32, 0x1p32 - 1));
  };
  bags.chances[0] = as_word(1 - settings.row_share);
  if (settings.kind == Kind::boost) return bags;
  bags.most = kernel::max_copies;
  std::array<double, kernel::max_copies + 1> series{1};
  double term = 1;
  for (int k = 1; k <= bags.most; ++k)
    series.at(k) = series.at(k - 1) + (term *= settings.row_share / k);
  for (int k = 0; k < bags.most; ++k) bags.chances[k] = as_word(series.at(k) / series.back());
  return bags;
}

GradientStore::GradientStore(Context& context, const Settings& settings, const Scale& scale,
                             const Binning& binning, const TrainedTrees& ensemble, RowStore& rows,
                             const RowNumbers& numbers, int max_trees)
    : context_(context),
      device_(context.device()),
      rows_(rows),
      row_numbers_(numbers),
      scale_(scale),
      l2_(settings.l2),
      label_span_(scale.floats                      ? scale.floats->span
                  : ensemble.target.is_regression() ? scale.unit * largest_term
                                                    : 1),
      weight_span_(scale.sums.weighted ? scale.weight_unit * largest_term : 1),
      mean_weight_(scale.mean_weight),
      score_span_(ensemble.has_log_link() ? 1 : label_span_),
      max_trees_(max_trees),
      scores_each_(ensemble.is_forest() ? ensemble.outputs() + 1 : ensemble.trees_in_a_round()),
      features_(device_, binning.features()),
      device_numbers_(device_, numbers.low_words()),
      scores_(device_, numbers.size() * scores_each_),
      terms_(device_, numbers.size() * max_trees),
      nodes_(device_, terms_.size()),
      tallies_(device_, GradientChunk::stripes) {
  device_.zero(tallies_.view());
  device_.zero(scores_.view());
  std::vector<double> bases(ensemble.bases.begin() + ensemble.first_output(0),
                            ensemble.bases.end());
  if (ensemble.has_log_link()) {
    bases[0] -= kernel::logarithm(label_span_);
    mean_hessian_ = kernel::precise_exponential(bases[0]);
  } else if (ensemble.target.is_regression()) {
    bases[0] = (bases[0] - (scale.floats ? scale.floats->origin : scale.centre)) / label_span_;
  }
  bases_ = {device_, bases};
  common_ = {{},
             features_.data(),
             nullptr,
             nullptr,
             nullptr,
             static_cast<kernel::Loss>(ensemble.loss),
             scale.sums.classes,
             static_cast<int>(bases.size()),
             bases_.data(),
             (ensemble.is_forest() ? scale.full_weight : 1) / largest_term,
             scale.weight_unit / weight_span_,
             bags_for(settings),
             settings.quantile};
  common_.rows.trees = max_trees;
  if (ensemble.is_forest()) {
    scale_.sums = {scale.sums.classes, true, scale.sums.classes > 0 && !scale.sums.weighted};
  } else {
    scale_.sums = {0, true, true};
    scale_.centre = 0;
    scale_.full_weight = 1;
  }
}

DeviceTrees GradientStore::on_device(CollectedTrees& collected, int first_tree, bool goes_on) {
  if (score_span_ != 1) {
    for (double& value : collected.values) value /= score_span_;
  }
  if (values_.size() < collected.values.size())
    room_in(values_, device_, collected.values.size() * 5 / 4 + 1024);
  return {collected.routes, upload_to(values_, device_, collected.values), first_tree,
          static_cast<int>(collected.trees.size()), goes_on};
}

GradientChunk GradientStore::open(std::size_t chunk) {
  GradientChunk own = common_;
  own.rows = rows_.fetch(chunk);
  const std::size_t first = first_rows_[chunk];
  if (chunk + 1 == first_rows_.size()) first_rows_.push_back(first + own.rows.count);
  own.truths = std::exchange(own.rows.terms, terms_.data() + first * max_trees_);
  own.rows.nodes = nodes_.data() + first * max_trees_;
  own.rows.trees = common_.rows.trees;
  own.numbers = device_numbers_.size() > 0 ? device_numbers_.data() + first : nullptr;
  own.first_number = static_cast<std::uint32_t>(row_numbers_[first]);
  // A GPU wants about a thousand teams, each of which pays for its sums only once.
  if (device_.gpu) own.block = std::clamp(own.rows.count / 1024 / 256, 1, 32) * 256;
  own.scores = scores_.data() + first * scores_each_;
  return own;
}

void GradientStore::score(std::size_t chunk, const DeviceTrees& trees_to_add) {
  const GradientChunk own = open(chunk);
  run_tasks(device_, kernels::Teams::for_tasks(device_, own.block), blocks_of(own),
            kernel::Score{own, trees_to_add.routes, trees_to_add.values, trees_to_add.first_tree,
                          trees_to_add.trees, trees_to_add.goes_on, tallies_.data()});
  finish_with(chunk);
}

// The next chunk may be read into the room of one that lies on disk.
void GradientStore::finish_with(std::size_t chunk) const {
  if (device_.gpu && (chunk + 1 < rows_.chunks() || rows_.spilled_bytes() > 0))
    static_cast<void>(device_.download(tallies_.view().slice(0, 1)));
}

std::array<SetMetrics, 2> GradientStore::close_scoring() {
  // For each set: the loss's low 30 bits and the rest, the same of the squared error, and then as
  // in a Tally.
  constexpr std::size_t each_set = 7;
  std::array<Sum, 2 * each_set> sums{};
  std::array<int, 2> bits{};
  const auto low_part = [](Sum low, Sum high) { return low % (1 << 30) + (high % 16 << 26); };
  const auto high_part = [](Sum low, Sum high) { return low / (1 << 30) + high / 16; };
  for (const kernel::Tallies& stripe : device_.download(tallies_.view())) {
    Sum* sum = sums.data();
    for (const kernel::Tally& set : stripe.sets) {
      for (const Sum part :
           {low_part(set.loss_low, set.loss_high), high_part(set.loss_low, set.loss_high),
            low_part(set.squares_low, set.squares_high),
            high_part(set.squares_low, set.squares_high), set.right, set.weight, set.rows})
        *sum++ += part;
    }
    bits = {std::max(bits[0], static_cast<int>(stripe.steepest)),
            std::max(bits[1], static_cast<int>(stripe.stiffest))};
  }
  device_.zero(tallies_.view());
  context_.cluster().all_reduce(host_view(sums), Reduction::sum);
  std::array<SetMetrics, 2> found;
  for (std::size_t set = 0; set < 2; ++set) {
    const Sum* own = &sums.at(each_set * set);
    const auto weight = static_cast<double>(std::max<Sum>(own[5], 1));
    const auto mean_of = [&](const Sum* parts) {
      const Sum high = parts[1] + parts[0] / (1 << 30);
      return (0x1p30 * static_cast<double>(high) + static_cast<double>(parts[0] % (1 << 30))) *
             kernel::loss_unit / (weight * common_.weight_unit);
    };
    // The pinball loss and the deviance are in the labels' unit, and not in its square.
    const bool is_linear = scale_.floats.has_value();
    const double loss = mean_of(own), square = is_linear ? mean_of(own + 2) : loss;
    found.at(set) = {loss * label_span_ * (is_linear ? 1 : label_span_),
                     common_.classes > 0 ? static_cast<double>(own[4]) / weight
                                         : std::sqrt(square) * label_span_,
                     static_cast<std::uint64_t>(own[6])};
  }
  if (common_.loss == kernel::Loss::none) return found;
  context_.cluster().all_reduce(host_view(bits), Reduction::max);
  rescale(bits, found[0]);
  return found;
}

// `extremes` are the bits of the largest gradient and Hessian.
void GradientStore::rescale(std::array<int, 2> extremes, const SetMetrics& training) {
  using enum kernel::Loss;
  gradient_scale_ =
      kernel::full_gradient * 65536 / std::max(std::bit_cast<float>(extremes[0]), min_extreme);
  hessian_scale_ =
      kernel::full_hessian * 65536 / std::max(std::bit_cast<float>(extremes[1]), min_extreme);
  // Weights have a mean of 1 here, and so have the Poisson loss's labels, so that --l2 and
  // --min-hessian mean the same at any scale of them.
  scale_.weight_unit = weight_span_ / mean_weight_ * 65536 / hessian_scale_ / mean_hessian_;
  const double relative_error = training.score / label_span_ / mean_hessian_;
  scale_.variance = common_.loss == squared    ? training.loss
                    : common_.loss == quantile ? common_.quantile * (1 - common_.quantile)
                    : common_.loss == poisson  ? relative_error * relative_error
                                               : 1;
  scale_.unit = (common_.loss == squared ? label_span_ : 1) * hessian_scale_ / gradient_scale_;
  scale_.l2 = l2_ / scale_.weight_unit;
}

void GradientStore::draw(std::size_t chunk, int first_tree, int trees) {
  common_.rows.trees = trees;
  const GradientChunk own = open(chunk);
  const View<Sum> totals = room_in(totals_, device_, GradientChunk::stripes * stripe_size(trees));
  if (chunk == 0) device_.zero(totals);
  run_tasks(device_, kernels::Teams::for_tasks(device_, own.block), blocks_of(own) * trees,
            kernel::Draw{own, scale_.sums, first_tree, gradient_scale_, hessian_scale_, totals.data,
                         stripe_size(trees)});
  finish_with(chunk);
}

std::vector<Sum> GradientStore::close_drawing(int trees) {
  std::vector<Sum> sums(std::size_t{1} * trees * scale_.sums.width());
  const std::size_t size = stripe_size(trees);
  const std::vector<Sum> stripes = device_.download(
      totals_.view().slice(0, rows_.chunks() == 0 ? 0 : GradientChunk::stripes * size));
  for (std::size_t first = 0; first < stripes.size(); first += size) {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] += stripes[first + i];
  }
  context_.cluster().all_reduce(host_view(sums), Reduction::sum);
  return sums;
}

void GradientStore::key_residuals(std::size_t chunk, const kernel::Route* routes) {
  const GradientChunk own = open(chunk);
  run_tasks(device_, kernels::Teams::for_tasks(device_, own.block), blocks_of(own),
            kernel::KeyResiduals{own, routes});
  finish_with(chunk);
}

kernel::Rows GradientStore::keyed_rows(std::size_t chunk) const {
  const std::size_t first = first_rows_[chunk];
  return {.count = static_cast<int>(first_rows_[chunk + 1] - first),
          .terms = terms_.data() + first * max_trees_,
          .nodes = nodes_.data() + first * max_trees_};
}

}  // namespace tessera::tree
