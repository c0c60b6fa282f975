#include "formats/onnx/write_encoders.hpp"

#include <cfloat>
#include <numeric>

#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

class EncoderWriter : NodeWriter {
 public:
  EncoderWriter(NodeWriter& builder, const ClauseSet& machine, TensorProto::DataType type)
      : NodeWriter(builder.graph), machine_(machine), type_(type) {}

  // Bits are grouped by their kind of test. A missing cell is the one that differs from itself.
  EncodedBits table() {
    std::vector<Bit> bits = machine_.bits;
    if (bits.empty() && machine_.terms.empty()) bits.push_back({0, Bit::Test::is_missing, 0});
    std::vector<Value> groups;
    Integers places(bits.size() + machine_.terms.size());
    std::iota(places.begin(), places.end(), 0);
    std::int64_t placed = 0;
    for (const Bit::Test test : {Bit::Test::is_above, Bit::Test::equals, Bit::Test::is_missing}) {
      Integers columns;
      std::vector<double> values;
      for (std::size_t at = 0; at < bits.size(); ++at) {
        if (std::max(bits[at].test, Bit::Test::is_above) != test) continue;
        places[at] = placed++;
        columns.push_back(bits[at].column);
        values.push_back(threshold(bits[at].value));
      }
      if (columns.empty()) continue;
      const Value cells = gather("x", columns, 1);
      groups.push_back(test == Bit::Test::is_missing
                           ? node("Not", {node("Equal", {cells, cells})})
                           : node(test == Bit::Test::equals ? "Equal" : "Greater",
                                  {cells, reals(values, {std::ssize(values)}, type_)}));
    }
    for (std::uint32_t column = 0, text = 0; column < machine_.schema.features.size(); ++column) {
      if (machine_.schema.features[column].is_free_text) add_terms(column, text++, groups);
    }
    return {cast(node("Concat", groups, {{"axis", 1}}), TensorProto::FLOAT), places};
  }

  Value planes(const ClauseSet::Image& image) {
    const Value known = node("Where", {node("Equal", {"x", "x"}), "x", reals({0}, {}, type_)});
    Value pixels =
        node("Transpose",
             {node("Reshape", {known, integers({0, image.height, image.width, image.channels})})});
    set_list("perm", {0, 3, 1, 2});
    if (!image.filters.empty()) return filter_planes(cast(pixels, TensorProto::DOUBLE), image);
    if (image.window > 0) pixels = contrast(cast(pixels, TensorProto::DOUBLE), image);
    Integers channels;
    std::vector<double> levels;
    for (const Bit& plane : machine_.bits) {
      channels.push_back(plane.column);
      levels.push_back(threshold(plane.value));
    }
    const Value limits =
        reals(levels, {std::ssize(levels), 1, 1}, image.window > 0 ? TensorProto::DOUBLE : type_);
    return cast(node("Greater", {gather(pixels, channels, 1), limits}), TensorProto::FLOAT);
  }

 private:
  // The operator takes the terms by their length, and puts each count in the place that it is told.
  void add_terms(std::uint32_t column, std::uint32_t text, std::vector<Value>& groups) {
    std::vector<std::pair<std::vector<std::string>, std::int64_t>> terms;
    for (const ClauseSet::Term& term : machine_.terms) {
      if (term.column == column) terms.emplace_back(split(term.words, ' '), terms.size());
    }
    onnx::ValueInfoProto& input = *graph.add_input();
    declare_rows(input, fmt::format("words{}", text).c_str(), TensorProto::STRING, std::nullopt);
    input.mutable_type()->mutable_tensor_type()->mutable_shape()->add_dim()->set_dim_param(
        input.name());
    if (terms.empty()) return;
    std::ranges::stable_sort(terms, {}, [](const auto& term) { return term.first.size(); });
    const Value counts = node("TfIdfVectorizer", {input.name()},
                              {{"min_gram_length", std::ssize(terms.front().first)},
                               {"max_gram_length", std::ssize(terms.back().first)},
                               {"max_skip_count", 0}});
    add_attribute(last(), "mode", AttributeProto::STRING).set_s("TF");
    AttributeProto& pool = add_attribute(last(), "pool_strings", AttributeProto::STRINGS);
    Integers starts, places;
    for (const auto& [words, place] : terms) {
      starts.resize(words.size(), pool.strings_size());
      for (const std::string& word : words) pool.add_strings(word);
      places.push_back(place);
    }
    set_list("ngram_counts", starts);
    set_list("ngram_indexes", places);
    groups.push_back(node("Greater", {counts, reals({0}, {}, TensorProto::FLOAT)}));
  }

  // The lowest double is the threshold that parts -inf from all else, and as a float it still does.
  [[nodiscard]] double threshold(double value) const {
    if (type_ == TensorProto::DOUBLE || std::abs(value) <= FLT_MAX) return value;
    require(
        std::abs(value) >= DBL_MAX,
        fmt::format("the machine has the threshold {:g}, which is beyond a float; give --double",
                    value));
    return std::copysign(value < 0 ? HUGE_VAL : FLT_MAX, value);
  }

  // Adds up the pixels along an axis in the order in which training does.
  Value weighted_sums(const Value& pixels, int axis, int length, int radius) {
    Value sums;
    for (int step = -radius; step <= radius; ++step) {
      Integers places(length);
      for (int at = 0; at < length; ++at) places[at] = std::clamp(at + step, 0, length - 1);
      const Value term =
          node("Mul", {gather(pixels, places, axis), real(radius + 1 - std::abs(step))});
      sums = sums.empty() ? term : node("Add", {sums, term});
    }
    return sums;
  }

  Value contrast(const Value& pixels, const ClauseSet::Image& image) {
    const int radius = image.window / 2;
    const Value sums =
        weighted_sums(weighted_sums(pixels, 3, image.width, radius), 2, image.height, radius);
    const Value found = node("Sub", {pixels, node("Div", {sums, real(std::pow(radius + 1, 4))})});
    const Value noise = node("Mul", {node("Abs", {pixels}), real(ClauseSet::flatness)});
    return node("Where", {node("LessOrEqual", {node("Abs", {found}), noise}), real(0), found});
  }

  // Returns the maps by row, map and pixel. They are integers below 2^15, which floats hold
  // exactly.
  Value filter_maps(const Value& pixels, const ClauseSet::Image& image) {
    const Value scaled =
        node("Div", {node("Mul", {node("Sub", {pixels, real(image.least)}), real(255)}),
                     real(image.most - image.least)});
    const auto single = [&](double value) { return reals({value}, {}, TensorProto::FLOAT); };
    const Value whole = cast(node("Floor", {node("Add", {scaled, real(0.5)})}), TensorProto::FLOAT);
    const Value grays = node("Reshape", {node("Clip", {whole, single(0), single(255)}),
                                         integers({-1, 1, image.height, image.width})});
    const Value padded = node("Pad", {grays, integers({0, 0, 1, 1, 0, 0, 1, 1})});
    add_attribute(last(), "mode", AttributeProto::STRING).set_s("edge");
    std::vector<double> weights;
    for (const auto& filter : image.filters)
      weights.insert(weights.end(), filter.begin(), filter.end());
    const Integers shape{std::ssize(image.filters), 1, 3, 3};
    const Value responses =
        node("Relu", {node("Conv", {padded, reals(weights, shape, TensorProto::FLOAT)})});
    const Value ones = reals(std::vector<double>(weights.size(), 1), shape, TensorProto::FLOAT);
    const Value sums = node("Conv", {responses, ones}, {{"group", shape[0]}});
    set_list("pads", {1, 1, 1, 1});
    return node("Reshape", {node("Concat", {grays, sums}, {{"axis", 1}}),
                            integers({-1, image.channels * (shape[0] + 1),
                                      std::int64_t{image.width} * image.height})});
  }

  // With a map's values in falling order and a 0 after them, the level that leaves k of them above
  // it is the one at place k.
  Value filter_planes(const Value& pixels, const ClauseSet::Image& image) {
    const Value maps = filter_maps(pixels, image);
    const Value sorted = node("TopK", {maps, integers({std::int64_t{image.width} * image.height})});
    last().add_output(sorted + "_places");
    const Value positive =
        node("ReduceSum", {cast(node("Sign", {maps}), TensorProto::INT64), integers({2})});
    const Value below =
        node("Div", {node("Mul", {positive, integers({0, 1, 2, 3})}), integers({4})});
    const Value levels =
        node("GatherElements",
             {node("Pad", {sorted, integers({0, 0, 0, 0, 0, 1})}), node("Sub", {positive, below})},
             {{"axis", 2}});
    Integers map_of, level_of;
    const std::int64_t each = std::ssize(image.filters) + 1;
    for (std::int64_t map = 0; map < image.channels * each; ++map) {
      for (int quartile = map % each == 0 ? 0 : 1; quartile < 4; ++quartile) {
        map_of.push_back(map);
        level_of.push_back(4 * map + quartile);
      }
    }
    const Value limits = gather(node("Reshape", {levels, integers({0, -1, 1})}), level_of, 1);
    const Value bits = cast(node("Greater", {gather(maps, map_of, 1), limits}), TensorProto::FLOAT);
    return node("Reshape", {bits, integers({0, 0, image.height, image.width})});
  }

  const ClauseSet& machine_;
  TensorProto::DataType type_;
};

}  // namespace

EncodedBits encode_table(NodeWriter& graph, const ClauseSet& machine,
                         onnx::TensorProto::DataType type) {
  return EncoderWriter(graph, machine, type).table();
}

std::string encode_image(NodeWriter& graph, const ClauseSet& machine, const ClauseSet::Image& image,
                         onnx::TensorProto::DataType type) {
  return EncoderWriter(graph, machine, type).planes(image);
}

}  // namespace tessera
