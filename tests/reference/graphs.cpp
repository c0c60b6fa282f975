#include "tests/reference/graphs.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tests/support/onnx.hpp"

namespace tessera::reference {
namespace {

// Every tensor between two recipes has the shape [1, 2, 4].
constexpr int size = RandomGraph::outputs;

using Names = std::vector<std::string>;
using Integers = std::vector<std::int64_t>;
// It gives one element of the result from the two operands.
using Meaning = std::function<Exact(const Point& x, const Point& y, int at)>;

Exact greater(const Exact& a, const Exact& b) { return a.apply(mpfr_max, b); }
Exact lesser(const Exact& a, const Exact& b) { return a.apply(mpfr_min, b); }
Exact exp(const Exact& x) { return x.apply(mpfr_exp); }
Exact root(const Exact& x) { return x.apply(mpfr_sqrt); }
Exact softplus(const Exact& x) {
  return greater(x, 0) + exp(0 - x.apply(mpfr_abs)).apply(mpfr_log1p);
}
Exact elu(const Exact& x, double alpha, const Exact& rate) {
  return 0 < x ? x : alpha * (x * rate).apply(mpfr_expm1);
}

// Combines the four elements of the row that `at` is in.
Exact over_row(const Point& x, int at, const std::function<Exact(const Exact&)>& term,
               const std::function<Exact(const Exact&, const Exact&)>& join = std::plus()) {
  Exact result = term(x[at - at % 4]);
  for (int i = 1; i < 4; ++i) result = join(result, term(x[at - at % 4 + i]));
  return result;
}

Exact log_softmax(const Point& x, int at) {
  const Exact most = over_row(x, at, std::identity(), greater);
  return x[at] - most - log(over_row(x, at, [&](const Exact& one) { return exp(one - most); }));
}

Exact standardised(const Point& x, int at) {
  const Exact mean = over_row(x, at, std::identity()) / 4;
  return (x[at] - mean) /
         root(over_row(x, at, [&](const Exact& one) { return (one - mean) * (one - mean); }) / 4 +
              1e-5F);
}

class Maker : public test::OnnxBuilder {
 public:
  explicit Maker(int number)
      : OnnxBuilder({1, RandomGraph::inputs}), random(number), is_wild_(number % 3 == 2) {
    model.mutable_opset_import(0)->set_version(20);
  }

  std::string op(const std::string& type, const Names& inputs,
                 const std::map<std::string, Integers>& lists = {}) {
    node(type, inputs);
    for (const auto& [name, values] : lists) {
      onnx::AttributeProto& made = attribute(name);
      for (const std::int64_t value : values) made.add_ints(value);
      made.set_i(values.at(0));
    }
    return last;
  }

  std::string integers(const Integers& values) {
    const std::string name = weight({static_cast<int>(values.size())}, {});
    onnx::TensorProto& tensor = *graph().mutable_initializer()->rbegin();
    tensor.set_data_type(onnx::TensorProto::INT64);
    for (const std::int64_t value : values) tensor.add_int64_data(value);
    return name;
  }

  std::string number(double value) { return weight({}, {value}); }
  std::string shaped(const std::string& value, const Integers& shape = {1, 2, 4}) {
    return op("Reshape", {value, integers(shape)});
  }

  std::vector<double> draw(int count) {
    std::vector<double> values(count);
    const double scale =
        is_wild_ ? std::array{1.0, 1e12, 1e-12, 1e30, 1e-30, 1e-300, 1e150}.at(random() % 7) : 1;
    for (int i = 0; i < count; ++i) {
      values[i] = uniform(random, -1, 1) * (random() % 2 == 0 ? scale : 1);
      if (is_wild_ && i > 0 && random() % 3 == 0) values[i] = -std::nextafter(values[i - 1], 0);
    }
    return values;
  }

  std::vector<double> floats(const std::string& name, int count) {
    std::vector<double> values = draw(count);
    onnx::AttributeProto& made = attribute(name);
    for (double& value : values) {
      made.add_floats(static_cast<float>(std::clamp(value, -1e30, 1e30)));
      value = *made.floats().rbegin();
    }
    return values;
  }

  Random random;
  std::string x, y;  // the operands of the recipe

 private:
  bool is_wild_;
};

using Recipe = std::function<Meaning(Maker&)>;

Recipe unary(const std::string& type, const std::function<Exact(const Exact&)>& f) {
  return [=](Maker& m) -> Meaning {
    m.op(type, {m.x});
    return [=](const Point& x, const Point&, int at) { return f(x[at]); };
  };
}

Recipe unary(const std::string& type, Exact::Unary f) {
  return unary(type, std::function([f](const Exact& x) { return x.apply(f); }));
}

Recipe binary(const std::string& type, const std::function<Exact(const Exact&, const Exact&)>& f) {
  return [=](Maker& m) -> Meaning {
    m.op(type, {m.x, m.y});
    return [=](const Point& x, const Point& y, int at) { return f(x[at], y[at]); };
  };
}

// The operand is first brought into the function's domain, as 0.5 + tanh(x) / 4.
Recipe narrowed(const std::string& type, Exact::Unary f) {
  return [=](Maker& m) -> Meaning {
    m.op(type, {m.op("Add", {m.op("Mul", {m.op("Tanh", {m.x}), m.number(0.25)}), m.number(0.5)})});
    return [=](const Point& x, const Point&, int at) {
      return (x[at].apply(mpfr_tanh) * 0.25 + 0.5).apply(f);
    };
  };
}

// Each row's result is spread over that row again.
Recipe reduction(const std::string& type, const Meaning& meaning) {
  return [=](Maker& m) {
    m.op("Expand",
         {m.op(type, type.starts_with("Global") ? Names{m.x} : Names{m.x, m.integers({2})}),
          m.integers({1, 2, 4})});
    return meaning;
  };
}

// Elements from 8 on are the second operand's.
Recipe layout(const std::function<void(Maker&)>& make, const std::array<int, size>& sources) {
  return [=](Maker& m) -> Meaning {
    make(m);
    m.shaped(m.last);
    return [=](const Point& x, const Point& y, int at) {
      return sources.at(at) < size ? x[sources.at(at)] : y[sources.at(at) - size];
    };
  };
}

Meaning dense(const std::vector<double>& weights, const std::vector<double>& biases) {
  return [=](const Point& x, const Point&, int at) {
    Exact sum = biases[at];
    for (std::size_t i = 0; i < x.size(); ++i) sum = sum + weights[at * x.size() + i] * x[i];
    return sum;
  };
}

std::vector<Recipe> elementwise_recipes() {
  const auto hard = [](const Exact& x) { return lesser(greater(x, 0), 1); };
  return {unary("Abs", mpfr_abs),
          unary("Atan", mpfr_atan),
          unary("Cos", mpfr_cos),
          unary("Cosh", mpfr_cosh),
          unary("Erf", mpfr_erf),
          unary("Exp", mpfr_exp),
          unary("Neg", mpfr_neg),
          unary("Sin", mpfr_sin),
          unary("Sinh", mpfr_sinh),
          unary("Sqrt", mpfr_sqrt),
          unary("Tan", mpfr_tan),
          unary("Tanh", mpfr_tanh),
          narrowed("Acos", mpfr_acos),
          narrowed("Asin", mpfr_asin),
          narrowed("Log", mpfr_log),
          narrowed("Sqrt", mpfr_sqrt),
          unary("Sigmoid", logistic),
          unary("Sign", sign),
          unary("Softplus", softplus),
          unary("Reciprocal", [](const Exact& x) { return 1 / x; }),
          unary("Relu", [](const Exact& x) { return greater(x, 0); }),
          unary("LeakyRelu", [](const Exact& x) { return greater(x, x * 0.01F); }),
          unary("Elu", [](const Exact& x) { return elu(x, 1, 1); }),
          unary("Celu", [](const Exact& x) { return elu(x, 1, 1); }),
          unary("Selu", [](const Exact& x) { return elu(x, 1.6732632F, 1) * 1.050701F; }),
          unary("Gelu", [](const Exact& x) { return x * (1 + (x / root(2)).apply(mpfr_erf)) / 2; }),
          unary("HardSigmoid", [=](const Exact& x) { return hard(x * 0.2F + 0.5); }),
          unary("HardSwish", [=](const Exact& x) { return x * hard(x / 6 + 0.5); }),
          unary("Mish", [](const Exact& x) { return x * softplus(x).apply(mpfr_tanh); }),
          unary("Softsign", [](const Exact& x) { return x / (1 + x.apply(mpfr_abs)); }),
          binary("Add", std::plus()),
          binary("Sum", std::plus()),
          binary("Sub", std::minus()),
          binary("Mul", std::multiplies()),
          binary("Div", std::divides()),
          binary("Max", greater),
          binary("Min", lesser),
          binary("Mean", [](const Exact& x, const Exact& y) { return (x + y) / 2; }),
          binary("PRelu", [](const Exact& x, const Exact& y) { return 0 < x ? x : x * y; }),
          [](Maker& m) -> Meaning {
            m.op("Clip", {m.x, m.number(-0.3), m.number(0.6)});
            return [](const Point& x, const Point&, int at) {
              return lesser(greater(x[at], -0.3), 0.6);
            };
          },
          [](Maker& m) -> Meaning {
            const std::vector<double> exponents{2, 3, -2, 1};
            m.op("Pow", {m.x, m.weight({4}, exponents)});
            return [=](const Point& x, const Point&, int at) {
              return x[at].apply(mpfr_pow, exponents[at % 4]);
            };
          },
          [](Maker& m) -> Meaning {
            m.op("Pow", {m.op("Pow", {m.op("Sigmoid", {m.x}), m.number(1.7)}), m.y});
            return [](const Point& x, const Point& y, int at) {
              return logistic(x[at]).apply(mpfr_pow, 1.7 * y[at]);
            };
          }};
}

std::vector<Recipe> layout_recipes() {
  return {layout([](Maker& m) { m.op("Transpose", {m.x}); }, {0, 4, 1, 5, 2, 6, 3, 7}),
          layout(
              [](Maker& m) {
                m.op("Gather", {m.x, m.integers({3, -4, 0, 2})}, {{"axis", {2}}});
              },
              {3, 0, 0, 2, 7, 4, 4, 6}),
          layout(
              [](Maker& m) {
                m.op("ArrayFeatureExtractor", {m.x, m.integers({1, 1, 0, 2})});
              },
              {1, 1, 0, 2, 5, 5, 4, 6}),
          layout(
              [](Maker& m) {
                m.op("Slice", {m.op("Concat", {m.x, m.y}, {{"axis", {2}}}), m.integers({-1}),
                               m.integers({-99}), m.integers({2}), m.integers({-2})});
              },
              {11, 9, 3, 1, 15, 13, 7, 5}),
          layout(
              [](Maker& m) {
                m.op("Tile",
                     {m.op("Split", {m.op("Dropout", {m.x}), m.integers({2, 2})}, {{"axis", {2}}}),
                      m.integers({1, 1, 2})});
                m.graph().mutable_node(m.graph().node_size() - 2)->add_output(m.last + "rest");
              },
              {0, 1, 0, 1, 4, 5, 4, 5}),
          layout(
              [](Maker& m) {
                m.op("Pad", {m.x, m.integers({0, 0, 2, 0, 0, 0})});
                m.attribute("mode").set_s("reflect");
                m.op("Pad", {m.last, m.integers({0, 0, 0, 0, 0, -2})});
              },
              {2, 1, 0, 1, 6, 5, 4, 5}),
          layout(
              [](Maker& m) {
                m.op("Reshape",
                     {m.op("Unsqueeze",
                           {m.op("Squeeze",
                                 {m.op("Flatten",
                                       {m.op("CastLike",
                                             {m.op("Cast", {m.op("Identity", {m.x})}), m.y})})}),
                            m.integers({0})}),
                      m.op("Shape", {m.y})});
              },
              {0, 1, 2, 3, 4, 5, 6, 7}),
          layout(
              [](Maker& m) {
                const std::string three = m.op("Constant", {}, {{"value_int", {3}}});
                const std::string places =
                    m.op("Range", {m.integers({0}), m.op("Size", {m.x}), m.integers({2})});
                const std::string is_early = m.op("Less", {places, m.op("Floor", {m.number(2.5)})}),
                                  is_late =
                                      m.op("Greater", {places, m.op("Ceil", {m.number(4.5)})});
                const std::string always = m.op(
                    "Not", {m.op("Equal", {m.op("ConstantOfShape", {m.integers({4})}), three})});
                m.op("Where", {m.op("And", {m.op("Or", {is_early, is_late}), always}), m.x, m.y});
              },
              {0, 9, 10, 3, 4, 13, 14, 7})};
}

std::vector<Recipe> reduction_recipes() {
  const auto by = [](const std::function<Exact(const Exact&)>& term,
                     const std::function<Exact(const Exact&, const Exact&)>& join,
                     double factor = 1) {
    return
        [=](const Point& x, const Point&, int at) { return over_row(x, at, term, join) * factor; };
  };
  const auto square = [](const Exact& x) { return x * x; };
  const auto whole = [](const std::string& type, const Meaning& meaning) {
    return [=](Maker& m) { return m.op(type, {m.x}), meaning; };
  };
  const std::identity same;
  return {
      reduction("ReduceSum", by(same, std::plus())),
      reduction("ReduceMean", by(same, std::plus(), 0.25)),
      reduction("GlobalAveragePool", by(same, std::plus(), 0.25)),
      reduction("ReduceMax", by(same, greater)),
      reduction("GlobalMaxPool", by(same, greater)),
      reduction("ReduceMin", by(same, lesser)),
      reduction("ReduceProd", by(same, std::multiplies())),
      reduction("ReduceSumSquare", by(square, std::plus())),
      reduction("ReduceL1", by([](const Exact& x) { return x.apply(mpfr_abs); }, std::plus())),
      reduction("ReduceL2", [=](const Point& x, const Point&,
                                int at) { return root(over_row(x, at, square)); }),
      reduction("ReduceLogSumExp",
                [](const Point& x, const Point&, int at) { return x[at] - log_softmax(x, at); }),
      whole("LogSoftmax", [](const Point& x, const Point&, int at) { return log_softmax(x, at); }),
      whole("Softmax",
            [](const Point& x, const Point&, int at) { return exp(log_softmax(x, at)); }),
      whole("LpNormalization", [=](const Point& x, const Point&,
                                   int at) { return x[at] / root(over_row(x, at, square)); }),
      whole("Normalizer", [=](const Point& x, const Point&,
                              int at) { return x[at] / over_row(x, at, same, greater); }),
      [](Maker& m) -> Meaning {
        const std::vector<double> scale = m.draw(4);
        m.op("LayerNormalization", {m.x, m.weight({4}, scale), m.y});
        return [=](const Point& x, const Point& y, int at) {
          return standardised(x, at) * scale[at % 4] + y[at];
        };
      },
      [](Maker& m) -> Meaning {
        const std::vector<double> both = m.draw(2);
        m.op("InstanceNormalization", {m.x, m.weight({2}, both), m.weight({2}, both)});
        return [=](const Point& x, const Point&, int at) {
          return (standardised(x, at) + 1) * both[at / 4];
        };
      },
      [](Maker& m) -> Meaning {
        const std::vector<double> scale = m.draw(2), mean = m.draw(2), variance{0.3, 7};
        m.op("BatchNormalization", {m.x, m.weight({2}, scale), m.number(0.1), m.weight({2}, mean),
                                    m.weight({2}, variance)});
        return [=](const Point& x, const Point&, int at) {
          return (x[at] - mean[at / 4]) / root(Exact(variance[at / 4]) + 1e-5F) * scale[at / 4] +
                 0.1;
        };
      }};
}

std::vector<Recipe> linear_recipes() {
  const auto convolution = [](bool is_transposed) {
    return [=](Maker& m) -> Meaning {
      const std::vector<double> weights = m.draw(12);
      m.op(is_transposed ? "ConvTranspose" : "Conv", {m.x, m.weight({2, 2, 3}, weights)},
           {{"pads", {1, 1}}});
      return [=](const Point& x, const Point&, int at) {
        Exact sum;
        for (int term = 0; term < 6; ++term) {
          const int channel = term / 3, tap = term % 3,
                    place = at % 4 + (is_transposed ? 1 - tap : tap - 1);
          if (place >= 0 && place < 4)
            sum = sum +
                  weights[(is_transposed ? channel * 2 + at / 4 : at / 4 * 2 + channel) * 3 + tap] *
                      x[channel * 4 + place];
        }
        return sum;
      };
    };
  };
  const auto pool = [](bool averages) {
    return [=](Maker& m) -> Meaning {
      m.op(averages ? "AveragePool" : "MaxPool", {m.x}, {{"kernel_shape", {3}}, {"pads", {1, 1}}});
      return [=](const Point& x, const Point&, int at) {
        const int first = at - (at % 4 > 0 ? 1 : 0), end = at + (at % 4 < 3 ? 2 : 1);
        return averages
                   ? std::accumulate(x.begin() + first, x.begin() + end, Exact()) / (end - first)
                   : std::accumulate(x.begin() + first, x.begin() + end, x[at], greater);
      };
    };
  };
  const auto linear_model = [](const std::string& type) {
    return [=](Maker& m) {
      const std::string row = m.op("Imputer", {m.shaped(m.x, {1, size})});
      m.attribute("replaced_value_float").set_f(NAN);
      m.op(type, {row});
      const std::vector<double> weights = m.floats("coefficients", size * size),
                                biases = m.floats("intercepts", size);
      if (type == "LinearClassifier")
        m.graph().mutable_node()->rbegin()->add_output(m.last += "scores");
      m.op("ArgMax", {m.last}, {{"axis", {1}}});
      m.shaped(m.op("ZipMap", {m.graph().node().rbegin()->input(0)}));
      return dense(weights, biases);
    };
  };
  return {convolution(false),
          convolution(true),
          pool(false),
          pool(true),
          linear_model("LinearRegressor"),
          linear_model("LinearClassifier"),
          [](Maker& m) -> Meaning {
            m.op("Scaler", {m.x});
            const std::vector<double> offsets = m.floats("offset", 4),
                                      scales = m.floats("scale", 4);
            return [=](const Point& x, const Point&, int at) {
              return (x[at] - offsets[at % 4]) * scales[at % 4];
            };
          },
          [](Maker& m) -> Meaning {
            const std::vector<double> weights = m.draw(16);
            m.op("MatMul", {m.x, m.weight({4, 4}, weights)});
            return [=](const Point& x, const Point&, int at) {
              Exact sum;
              for (int i = 0; i < 4; ++i) sum = sum + x[at - at % 4 + i] * weights[4 * i + at % 4];
              return sum;
            };
          },
          [](Maker& m) -> Meaning {
            m.op("MatMul",
                 {m.op("Slice", {m.y, m.integers({0}), m.integers({2}), m.integers({2})}), m.x});
            return [](const Point& x, const Point& y, int at) {
              return y[at - at % 4] * x[at % 4] + y[at - at % 4 + 1] * x[4 + at % 4];
            };
          }};
}

Meaning gemm(Maker& m, int inputs) {
  const std::vector<double> weights = m.draw(size * inputs), biases = m.draw(size);
  m.shaped(m.op(
      "Gemm",
      {m.shaped(m.x, {1, inputs}), m.weight({size, inputs}, weights), m.weight({size}, biases)},
      {{"transB", {1}}}));
  return dense(weights, biases);
}

}  // namespace

RandomGraph random_graph(int number) {
  static const std::vector<Recipe> recipes = [] {
    std::vector<Recipe> all;
    for (const auto family :
         {elementwise_recipes, layout_recipes, reduction_recipes, linear_recipes})
      std::ranges::move(family(), std::back_inserter(all));
    return all;
  }();
  struct Step {
    std::size_t x, y;
    Meaning meaning;
  };
  Maker m(number);
  Names names{m.last};
  std::vector<Step> steps;
  const int length = 3 + number % 5;
  for (int turn = 0; turn < length; ++turn) {
    const std::size_t x = turn < 2 ? 0 : turn, y = turn < 2 ? 0 : 1 + m.random() % turn;
    m.x = names[x];
    m.y = names[y];
    const std::size_t pick = turn == 2 ? number / 3 : m.random();
    steps.push_back({x, y,
                     turn < 2                         ? gemm(m, RandomGraph::inputs)
                     : turn % 2 == 1 && pick % 2 == 0 ? gemm(m, size)
                                                      : recipes[pick % recipes.size()](m)});
    names.push_back(m.last);
  }
  RandomGraph made{m.bytes(), {}, [steps](const Point& input) {
                     std::vector<Point> values{input};
                     for (const Step& step : steps) {
                       Point own(size);
                       for (int at = 0; at < size; ++at)
                         own[at] = step.meaning(values[step.x], values[step.y], at);
                       if (!std::ranges::all_of(own, [](const Exact& one) {
                             return one.apply(mpfr_abs) < Exact("1e2000");
                           }))
                         return std::vector<Point>(1);
                       values.push_back(std::move(own));
                     }
                     return values;
                   }};
  for (const onnx::NodeProto& node : m.graph().node()) made.operators.insert(node.op_type());
  return made;
}

}  // namespace tessera::reference
