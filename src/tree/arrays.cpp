#include "tree/arrays.hpp"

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

}  // namespace

std::vector<Node> grow_from_arrays(Context& context, const Options& options,
                                   const datasets::Target& target, View<const float> values,
                                   View<const float> labels, Seconds& seconds) {
  const Settings settings(options);
  if (labels.size == 0 || values.size == 0 || values.size % labels.size != 0)
    throw InputError("there must be rows of equal length, and a label for each");
  if (context.cluster().size() > 1 || settings.streaming || options.has("weights") ||
      options.has("class-weights") || settings.holdout + settings.prune_share > 0)
    throw InputError("rows in memory are for one rank and fixed bins, all with the same weight");
  const kernels::Device& device = context.device();
  Stopwatch taken;
  datasets::Schema schema;
  schema.features.resize(values.size / labels.size);
  const datasets::Profile profile =
      datasets::sample_profile(values, schema.features.size(), device.threads);
  const Binning binning(schema, profile, settings, device.threads);
  const Scale scale(target, profile, options, 1);
  const kernels::Buffer<kernel::Term> terms({}, labels.size);
  Sapling sapling(settings, scale, fill_terms(scale, labels, device.threads, terms.data()));
  seconds["read"] += taken.lap();

  const auto backend = kernel::make_backend(device, binning.features());
  RowStore rows(device, *backend, binning, RowStore::Form::dense, labels.size, context.memory(),
                settings.scratch);
  rows.add(values, {terms.data(), terms.size()});
  rows.finish();
  Grower grower(context, settings, scale, binning, *backend, rows, sapling, seconds);
  seconds["bin"] += taken.lap();

  for (; !grower.done(); grower.settle()) {
    while (grower.is_counting()) grower.count_chunk();
  }
  seconds["grow"] += taken.lap();
  return nodes_of(sapling, binning, scale, false);
}

}  // namespace tessera::tree
