#include "formats/onnx/read.hpp"

#include <cmath>

#include "core/files.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/onnx.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

Graph read(const std::string& bytes) {
  const Scratch scratch;
  return read_onnx(scratch.write("net.onnx", bytes)).graph;
}

std::vector<double> outputs(OnnxBuilder& net, const std::vector<double>& x) {
  const Constants y = evaluate(with_link_applied(read(net.bytes())), Constants(x));
  std::vector<double> values(y.size());
  for (std::size_t i = 0; i < values.size(); ++i) values[i] = y.nearest(i);
  return values;
}

auto near(const std::vector<double>& values) {
  return testing::Pointwise(testing::DoubleNear(1e-14), values);
}

std::string refusal_of(OnnxBuilder& net) {
  return refusal([&] { read(net.bytes()); });
}

TEST(Onnx, ReadsTheBundledNetwork) {
  const Graph graph = read_onnx(source_file("datasets/vertebral-6-30-2.onnx")).graph;
  EXPECT_EQ(graph.inputs(), 6);
  EXPECT_EQ(layers_of(graph),
            (std::vector<std::pair<int, std::string>>{{30, "tanh"}, {2, "logistic"}}));
}

TEST(Onnx, MatMulAndAddTakeEitherOrder) {
  OnnxBuilder rows({1, 2});
  rows.node("MatMul", {rows.last, rows.weight({2, 3}, {1, 2, 3, 4, 5, 6})});
  rows.node("Add", {rows.weight({1, 3}, {10, 20, 30}), rows.last});
  EXPECT_EQ(outputs(rows, {1, -1}), (std::vector<double>{7, 17, 27}));

  OnnxBuilder vector({2});
  vector.node("MatMul", {vector.weight({3, 2}, {1, 2, 3, 4, 5, 6}), vector.last});
  vector.node("Add", {vector.last, vector.weight({}, {0.5})});
  EXPECT_EQ(outputs(vector, {1, 2}), (std::vector<double>{5.5, 11.5, 17.5}));
}

TEST(Onnx, GemmAppliesAlphaAndBeta) {
  OnnxBuilder net({1, 2});
  net.node("Gemm", {net.last, net.weight({2, 1}, {1, 3}), net.weight({1}, {8})});
  net.attribute("alpha").set_f(2);
  net.attribute("beta").set_f(0.25);
  EXPECT_EQ(outputs(net, {1, 1}), std::vector<double>{10});
}

TEST(Onnx, ShiftsAndActivationsMayStandAnywhere) {
  OnnxBuilder net({1, 2});
  net.node("Add", {net.last, net.weight({2}, {1, -5})});
  net.node("Add", {net.last, net.weight({2}, {1, 1})});
  net.node("Relu", {net.last});
  net.node("Tanh", {net.last});
  EXPECT_THAT(outputs(net, {-1, 1}), testing::ElementsAre(testing::DoubleEq(std::tanh(1)), 0));
}

TEST(Onnx, ScalesImagesAndFlattensThem) {
  OnnxBuilder net({0, 2, 1, 2});
  net.node("Sub", {net.last, net.weight({2, 1, 1}, {1, 3})});
  net.node("Div", {net.last, net.weight({}, {4})});
  net.node("Flatten", {net.last});
  net.node("Identity", {net.last});
  net.node("MatMul", {net.last, net.weight({4, 1}, {1, 10, 100, 1000})});
  net.node("Mul", {net.weight({1}, {2}), net.last});
  net.node("Sub", {net.weight({1}, {5}), net.last});
  EXPECT_EQ(outputs(net, {5, 9, 15, 19}), std::vector<double>{5 - 2 * 4321});
  EXPECT_EQ(layers_of(read(net.bytes())).size(), 1);
}

TEST(Onnx, TakesConstantsFromNodesAndWeightsListedAsInputs) {
  OnnxBuilder net({1, 1, 2});
  net.node("Constant", {});
  onnx::TensorProto& shape = *net.attribute("value").mutable_t();
  shape.set_data_type(onnx::TensorProto::INT64);
  shape.add_dims(2);
  for (const int side : {-1, 2}) shape.add_int64_data(side);
  net.node("Reshape", {"x", net.last});
  const std::string rows = net.last;
  net.node("Identity", {net.weight({2, 2}, {1, 0, 0, -1})});
  net.graph().add_input()->set_name("w1");
  net.node("MatMul", {rows, net.last});
  net.node("LeakyRelu", {net.last});
  net.attribute("alpha").set_f(0.25);
  EXPECT_EQ(outputs(net, {3, 8}), (std::vector<double>{3, -2}));
  shape.set_int64_data(1, 3);
  EXPECT_THAT(refusal_of(net), HasSubstr("(Reshape): its shape must hold the 2 values"));
}

TEST(Onnx, EnclosesTheWeightsOfABatchNormalisation) {
  OnnxBuilder net({1, 1});
  net.node("MatMul", {net.last, net.weight({1, 1}, {3})});
  net.node("BatchNormalization", {net.last, net.weight({1}, {5}), net.weight({1}, {7}),
                                  net.weight({1}, {1}), net.weight({1}, {1.5})});
  net.attribute("epsilon").set_f(0.5);
  const Graph::Node sum = read(net.bytes()).nodes.at(1);
  const Enclosed weight = sum.terms.at(0).matrix->values[0], bias = sum.biases[0];
  const reference::Exact scale = 5 / reference::Exact(2).apply(mpfr_sqrt);
  EXPECT_TRUE(weight.lo < 3 * scale && 3 * scale < weight.hi);
  EXPECT_TRUE(bias.lo < 7 - scale && 7 - scale < bias.hi);
  EXPECT_LT(weight.hi - weight.lo, 1e-14);
}

TEST(Onnx, TakesAZeroInAShapeFromTheInput) {
  OnnxBuilder net({1, 2, 2});
  net.node("Flatten", {net.last});
  net.attribute("axis").set_i(2);
  onnx::TensorProto& shape = *net.graph().add_initializer();
  shape.set_name("shape");
  shape.set_data_type(onnx::TensorProto::INT64);
  shape.add_dims(2);
  for (const int side : {0, -1}) shape.add_int64_data(side);
  net.node("Reshape", {net.last, "shape"});
  net.node("Softmax", {net.last});
  EXPECT_THAT(outputs(net, {1, 1, 0, std::log(3)}), near({0.5, 0.5, 0.25, 0.75}));
}

TEST(Onnx, TakesOneRowOfABatchUnlessItsRowsAreMixed) {
  OnnxBuilder batch({2, 3});
  batch.node("Flatten", {batch.last});
  batch.attribute("axis").set_i(0);
  batch.node("Relu", {batch.last});
  EXPECT_EQ(outputs(batch, {1, -2, 3}), (std::vector<double>{1, 0, 3}));
  batch.node("Softmax", {batch.last});
  EXPECT_THAT(outputs(batch, {0, 0, 0, 0, -1, std::log(5)}), near({0.1, 0.1, 0.1, 0.1, 0.1, 0.5}));

  OnnxBuilder centred({5, 1});
  centred.node("ReduceMean", {centred.last});
  centred.node("Sub", {"x", centred.last});
  EXPECT_THAT(outputs(centred, {1, 2, 3, 4, 10}), near({-3, -2, -1, 0, 6}));
}

TEST(Onnx, TakesASoftmaxOfLargeNumbersAnywhere) {
  OnnxBuilder net({1, 2});
  net.node("Softmax", {net.last});
  net.node("Neg", {net.last});
  EXPECT_THAT(outputs(net, {4000, 4000}), near({-0.5, -0.5}));
}

TEST(Onnx, NamesEveryUnsupportedOperator) {
  OnnxBuilder net({1, 2});
  net.node("LSTM", {net.last});
  net.node("Einsum", {net.last});
  EXPECT_THAT(refusal_of(net), HasSubstr("net.onnx: unsupported operator Einsum, LSTM"));
}

TEST(Onnx, KeepsOnlyTheNonzerosOfASparseMatrixAndEachWeightOfAConvolutionOnce) {
  std::vector<double> diagonal(std::size_t{200} * 200);
  for (int i = 0; i < 200; ++i) diagonal[std::size_t{201} * i] = i + 1;
  OnnxBuilder sparse({1, 200});
  sparse.node("MatMul", {sparse.last, sparse.weight({200, 200}, diagonal)});
  EXPECT_EQ(read(sparse.bytes()).nodes.at(1).terms.at(0).matrix->cost(), 200);

  OnnxBuilder image({1, 4, 30, 30});
  image.node("Conv", {image.last, image.weight({5, 4, 3, 3}, std::vector<double>(180, 0.5))});
  EXPECT_EQ(read(image.bytes()).nodes.at(1).terms.at(0).matrix->values.size(), 180);
}

TEST(Onnx, RefusesBadWeights) {
  const auto with_weights = [](const std::vector<int>& shape, const std::vector<double>& values) {
    OnnxBuilder net({1, 2});
    net.node("MatMul", {net.last, net.weight(shape, values)});
    return refusal_of(net);
  };
  EXPECT_THAT(with_weights({3, 1}, {1, 2, 3}), HasSubstr("take 3 values, but it is given 2"));
  EXPECT_THAT(with_weights({2, 2}, {1, 2, 3}), HasSubstr("has 3 values where its shape needs 4"));
  EXPECT_THAT(with_weights({2, 1}, {1, NAN}), HasSubstr("not a number"));
}

TEST(Onnx, RefusesAFileCutAtAnyByte) {
  const std::string whole = read_file(source_file("datasets/vertebral-6-30-2.onnx"));
  for (std::size_t size = 0; size < whole.size(); ++size) {
    ASSERT_THAT(refusal([&] { read(whole.substr(0, size)); }), HasSubstr("is truncated")) << size;
  }
}

}  // namespace
}  // namespace tessera::test
