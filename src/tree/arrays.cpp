#include "tree/arrays.hpp"

#include <numeric>

#include "core/parallel.hpp"
#include "core/stopwatch.hpp"

namespace tessera::tree {
namespace {

// Returns the rows' sums.
std::vector<Sum> fill_terms(const Scale& scale, View<const float> labels, int threads,
                            kernel::Term* terms) {
  std::vector parts(threads, std::vector<Sum>(scale.sums.width() + 16));  // a cache line apart
  parallel_for(threads, parts.size(), [&](std::size_t part) {
    for (std::size_t row = labels.size * part / threads; row < labels.size * (part + 1) / threads;
         ++row) {
      const float label = labels.data[row];
      const auto term = scale.term(label, 1);
      if (!term || (scale.sums.classes > 0 && !(label >= 0 && term->value < scale.sums.classes)))
        throw InputError("row " + std::to_string(row + 1) + " has a label outside the target");
      terms[row] = *term;
      scale.sums.each_of(*term, [&](int k, Sum amount) { parts[part][k] += amount; });
    }
  });
  std::vector<Sum> sums(scale.sums.width());
  for (std::size_t k = 0; k < sums.size(); ++k) {
    for (const std::vector<Sum>& part : parts) sums[k] += part[k];
  }
  return sums;
}

// The rows, binned.
struct Loaded {
  Loaded(Context& context, const Options& options, Kind kind, const datasets::Target& target,
         View<const float> values, View<const float> labels, Seconds& seconds)
      : settings(options, kind) {
    if (labels.size == 0 || values.size == 0 || values.size % labels.size != 0)
      throw InputError("there must be rows of equal length, and a label for each");
    if (context.cluster().size() > 1 || settings.streaming || options.has("weights") ||
        options.has("class-weights") || settings.holdout + settings.tuning_share > 0)
      throw InputError("rows in memory are for one rank and fixed bins, all with the same weight");
    const kernels::Device& device = context.device();
    Stopwatch taken;
    schema.features.resize(values.size / labels.size);
    const datasets::Profile profile =
        datasets::sample_profile(values, schema.features.size(), device.threads);
    binning = {schema, profile, settings, device.threads};
    scale = std::make_unique<Scale>(target, profile, options, headroom_for(kind));
    const kernels::Buffer<kernel::Term> terms({}, labels.size);
    sums = fill_terms(*scale, labels, device.threads, terms.data());
    seconds["read"] += taken.lap();

    if (kind != Kind::tree) at_once = trees_at_once(context, settings, target, labels.size);
    backend = kernel::make_backend(device, binning.places(settings.picks_among(
                                               schema.features.size(), target.is_regression())));
    rows = std::make_unique<RowStore>(device, *backend, binning, RowStore::Form::dense, labels.size,
                                      context.memory(), settings.scratch, at_once);
    rows->add(values, {terms.data(), terms.size()});
    rows->finish();
    seconds["bin"] += taken.lap();
  }

  Settings settings;
  datasets::Schema schema;
  Binning binning;
  std::unique_ptr<Scale> scale;
  std::vector<Sum> sums;
  int at_once = 1;
  std::unique_ptr<kernel::Backend> backend;
  std::unique_ptr<RowStore> rows;
};

template <class Counter>
void run_to_the_end(Counter& counter, Seconds& seconds) {
  const Stopwatch taken;
  for (; !counter.done(); counter.settle()) {
    while (counter.is_counting()) counter.count_chunk();
  }
  seconds["grow"] += taken.seconds();
}

}  // namespace

std::vector<Node> grow_from_arrays(Context& context, const Options& options,
                                   const datasets::Target& target, View<const float> values,
                                   View<const float> labels, Seconds& seconds) {
  const Loaded own(context, options, Kind::tree, target, values, labels, seconds);
  Sapling sapling(own.settings, *own.scale, own.sums);
  Grower grower(context, own.settings, *own.scale, own.binning, *own.backend, *own.rows, sapling,
                seconds);
  run_to_the_end(grower, seconds);
  return nodes_of(sapling, own.binning, *own.scale, false);
}

Ensemble ensemble_from_arrays(Context& context, const Options& options, Kind kind,
                              const datasets::Target& target, View<const float> values,
                              View<const float> labels, Seconds& seconds) {
  const Loaded own(context, options, kind, target, values, labels, seconds);
  Ensemble ensemble = begin_ensemble(own.settings, own.schema, target, *own.scale, own.sums);
  ensemble.had_missing.resize(own.schema.features.size());
  std::vector<std::uint32_t> numbers(labels.size);
  std::iota(numbers.begin(), numbers.end(), 0);
  Grove grove(context, own.settings, *own.scale, own.binning, *own.backend, *own.rows, numbers,
              own.at_once, ensemble, seconds);
  run_to_the_end(grove, seconds);
  return ensemble;
}

}  // namespace tessera::tree
