// Convolutions and pooling, in any number of dimensions.
#include <fmt/core.h>

#include "formats/onnx/operator.hpp"

namespace tessera::importer {
namespace {

// A window slides over the `wide` tensor, and has a place in the `narrow` one. That is the result,
// except in a transposed convolution.
class Windows {
 public:
  Windows(const Call& call, Shape sides, bool is_transposed) : kernel(std::move(sides)) {
    const Shape& input = call[0].shape;
    const std::size_t rank = kernel.size();
    const auto list = [&](const char* name, std::size_t count, std::int64_t usual,
                          std::int64_t least) {
      Shape found = call.list(name).value_or(Shape(count, usual));
      require(found.size() == count && std::ranges::min(found) >= least &&
                  std::ranges::max(found) <= 1 << 20,
              fmt::format("its {} do not fit its input", name));
      return found;
    };
    require(
        rank > 0 && input.size() == rank + 2 && size_of(kernel) > 0 && size_of(input) > 0,
        fmt::format("its window {} does not fit its input {}", text_of(kernel), text_of(input)));
    strides_ = list("strides", rank, 1, 1);
    dilations_ = list("dilations", rank, 1, 1);
    const Shape pads = list("pads", 2 * rank, 0, 0), extra = list("output_padding", rank, 0, 0);
    const Shape stated = call.list("output_shape").value_or(Shape{});
    const std::string padding = call.text("auto_pad", "NOTSET");
    const bool is_same = padding.starts_with("SAME");
    for (std::size_t d = 0; d < rank; ++d) {
      const std::int64_t given = input[d + 2], stride = strides_[d],
                         span = (kernel[d] - 1) * dilations_[d] + 1;
      std::int64_t total = padding == "VALID" ? 0 : pads[d] + pads[rank + d], made = 0;
      const bool is_derived = is_same || stated.size() >= rank;
      if (is_transposed) {
        const std::int64_t full = (given - 1) * stride + span + extra[d];
        made = stated.size() >= rank ? stated[stated.size() - rank + d]
               : is_same             ? given * stride
                                     : full - total;
        require(!is_same || made <= full,
                "runtimes differ on its size; give it pads in place of auto_pad");
        total = std::max<std::int64_t>(full - made, 0);
      } else if (is_same) {
        made = (given + stride - 1) / stride;
        total = std::max<std::int64_t>((made - 1) * stride + span - given, 0);
      } else if (given + total >= span) {
        const bool rounds_up = call.integer("ceil_mode", 0) != 0;
        made = (given + total - span + (rounds_up ? stride - 1 : 0)) / stride + 1;
        if (rounds_up && (made - 1) * stride >= given + pads[d]) --made;
      }
      require(made > 0, "its window is larger than its input");
      before_.push_back(!is_derived               ? std::min(pads[d], total)
                        : padding == "SAME_UPPER" ? total / 2
                                                  : total - total / 2);
      after_.push_back(total - before_.back());
      wide.push_back(is_transposed ? made : given);
      narrow.push_back(is_transposed ? given : made);
    }
    size_of(wide);
    size_of({size_of(narrow), size_of(kernel)}, 1 << 27);
  }

  // For each element of the window at that place, its index in the wide tensor, or -1 in the
  // padding. `padded` counts the elements that are in either.
  std::vector<int> at(int place, int& padded) const {
    std::vector<Shape> lists(kernel.size());
    padded = 1;
    for (std::size_t d = kernel.size(); d-- > 0; place /= static_cast<int>(narrow[d])) {
      int count = 0;
      for (std::int64_t tap = 0; tap < kernel[d]; ++tap) {
        const std::int64_t own = place % narrow[d] * strides_[d] + tap * dilations_[d] - before_[d];
        lists[d].push_back(own < wide[d] ? own : -1);
        count += own < wide[d] + after_[d] ? 1 : 0;
      }
      padded *= count;
    }
    return listed_indices(lists, strides_of(wide));
  }

  Shape kernel, wide, narrow;

 private:
  Shape strides_, dilations_, before_, after_;
};

Shape with_channels(std::int64_t batch, std::int64_t channels, Shape places) {
  places.insert(places.begin(), {batch, channels});
  size_of(places);
  return places;
}

// The weights have a row for each channel of the narrow tensor. A tile joins one place in each
// tensor, across the channels of a group.
Tensor convolve(Call& call, bool is_transposed) {
  const Tensor &x = call[0], &weights = call[1];
  require(weights.rank() > 2 && weights.value.size > 0,
          "its weights need at least three dimensions");
  const Windows windows(call, {weights.shape.begin() + 2, weights.shape.end()}, is_transposed);
  const std::int64_t groups = call.integer("group", 1);
  require(groups > 0 && weights.shape[0] % groups == 0 &&
              x.shape[1] == (is_transposed ? weights.shape[0] : weights.shape[1] * groups),
          fmt::format("its weights {} do not fit its input {}", text_of(weights.shape),
                      text_of(x.shape)));
  const Shape shape = is_transposed
                          ? with_channels(x.shape[0], weights.shape[1] * groups, windows.wide)
                          : with_channels(x.shape[0], weights.shape[0], windows.narrow);
  const int narrow = size_of(windows.narrow), wide = size_of(windows.wide),
            taps = size_of(windows.kernel);
  const auto rows = static_cast<int>(weights.shape[0] / groups),
             columns = static_cast<int>(weights.shape[1]);
  const int parts = size_of({x.shape[0], groups});
  size_of({parts, narrow, taps}, 1 << 27);

  LinearMap::Tiling tiling{rows, columns, narrow, wide, {}};
  for (int place = 0, padded = 0; place < narrow; ++place) {
    check_interrupt();
    const std::vector<int> under = windows.at(place, padded);
    for (int at = 0; at < parts * taps; ++at) {
      const int part = at / taps, tap = at % taps;
      if (under[tap] >= 0)
        tiling.tiles.push_back({static_cast<int>(part % groups) * taps + tap,
                                part * rows * narrow + place, part * columns * wide + under[tap]});
    }
  }
  LinearMap::Weights placed{
      call.constants(1), std::size_t{1} * columns * taps, static_cast<std::size_t>(taps), {}};
  for (std::size_t at = 0; at < static_cast<std::size_t>(groups * taps); ++at)
    placed.origins.push_back(at / taps * rows * columns * taps + at % taps);
  if (is_transposed) {
    tiling = {columns, rows, wide, narrow, std::move(tiling.tiles)};
    for (LinearMap::Tile& tile : tiling.tiles) std::swap(tile.row, tile.column);
    std::swap(placed.row_stride, placed.column_stride);
  }
  Tensor sums{shape, call.graph.linear(x.value, LinearMap::of_tiles(size_of(shape), x.value.size,
                                                                    std::move(tiling), placed))};
  if (!call.has(2)) return sums;
  Tensor biases{call[2].shape, call[2].value};
  require(biases.shape == Shape{shape[1]}, "it needs a bias for each channel");
  biases.shape.resize(shape.size() - 1, 1);
  return combine(call.graph, &GraphBuilder::add, sums, biases);
}

Tensor pool(Call& call, bool averages) {
  const Tensor& x = call[0];
  const Windows windows(call, call.list("kernel_shape").value_or(Shape{}), false);
  const Shape shape = with_channels(x.shape[0], x.shape[1], windows.narrow);
  const int narrow = size_of(windows.narrow), wide = size_of(windows.wide);
  size_of({size_of(shape), size_of(windows.kernel)}, 1 << 27);
  GraphBuilder::Groups groups(size_of(shape));
  Constants counts(groups.size(), {1, 1});
  for (int place = 0, padded = 0; place < narrow; ++place) {
    std::vector<int> under = windows.at(place, padded);
    std::erase(under, -1);
    require(!under.empty(), "a window lies wholly in its padding");
    const double count =
        call.integer("count_include_pad", 0) != 0 ? padded : static_cast<double>(under.size());
    for (int channel = 0; channel < size_of(shape, 0, 2); ++channel) {
      for (const int index : under)
        groups[channel * narrow + place].push_back(channel * wide + index);
      counts.set(channel * narrow + place, kernels::point(count));
    }
  }
  GraphBuilder& graph = call.graph;
  return {shape, averages ? graph.divide(graph.totals(x.value, groups), Value(std::move(counts)))
                          : graph.maxima(x.value, groups)};
}

}  // namespace

Operators window_operators() {
  return {{"AveragePool", [](Call& call) { return pool(call, true); }},
          {"Conv", [](Call& call) { return convolve(call, false); }},
          {"ConvTranspose", [](Call& call) { return convolve(call, true); }},
          {"MaxPool", [](Call& call) { return pool(call, false); }}};
}

}  // namespace tessera::importer
