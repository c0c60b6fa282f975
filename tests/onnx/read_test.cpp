#include "formats/onnx/read.hpp"

#include <cmath>

#include "core/files.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/onnx.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {
namespace {

using testing::HasSubstr;

Network read(const std::string& bytes) {
  const Scratch scratch;
  return read_onnx(scratch.write("net.onnx", bytes));
}

std::vector<double> outputs(OnnxBuilder& net, const reference::Point& x) {
  std::vector<double> values;
  for (const auto& y : reference::evaluate(read(net.bytes()), x, true))
    values.push_back(y.rounded());
  return values;
}

std::string refusal_of(OnnxBuilder& net) {
  return refusal([&] { read(net.bytes()); });
}

TEST(Onnx, ReadsTheBundledNetwork) {
  const Network network = read_onnx(source_file("datasets/vertebral-6-30-2.onnx"));
  ASSERT_EQ(network.layers.size(), 2);
  EXPECT_EQ(network.inputs(), 6);
  EXPECT_EQ(network.layers[0].outputs, 30);
  EXPECT_EQ(network.layers[0].activation, Activation::tanh);
  EXPECT_EQ(network.layers[1].activation, Activation::logistic);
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
  EXPECT_EQ(read(net.bytes()).layers.size(), 1);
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
  const Layer layer = read(net.bytes()).layers.at(0);
  const reference::Exact scale = 5 / reference::Exact(2).apply(mpfr_sqrt);
  EXPECT_TRUE(layer.weight(0).lo < 3 * scale && 3 * scale < layer.weight(0).hi);
  EXPECT_TRUE(layer.bias(0).lo < 7 - scale && 7 - scale < layer.bias(0).hi);
  EXPECT_LT(layer.weight(0).hi - layer.weight(0).lo, 1e-14);
}

TEST(Onnx, RefusesASoftmaxOverPartsOfARow) {
  OnnxBuilder net({1, 2, 2});
  net.node("Flatten", {net.last});
  net.attribute("axis").set_i(2);
  net.node("Softmax", {net.last});
  EXPECT_THAT(refusal_of(net), HasSubstr("its input must be a vector"));
}

TEST(Onnx, TakesAZeroInAShapeFromTheInputAndMixesNoRowsOfABatch) {
  OnnxBuilder net({1, 2, 3});
  net.node("Flatten", {net.last});
  net.attribute("axis").set_i(2);
  onnx::TensorProto& shape = *net.graph().add_initializer();
  shape.set_name("shape");
  shape.set_data_type(onnx::TensorProto::INT64);
  for (const int side : {0, -1}) shape.add_int64_data(side);
  net.node("Reshape", {net.last, "shape"});
  net.node("Softmax", {net.last});  // over each half of the row
  EXPECT_THAT(refusal_of(net), HasSubstr("must be a vector"));

  OnnxBuilder batch({2, 3});
  batch.node("Flatten", {batch.last});
  batch.attribute("axis").set_i(0);
  batch.node("Relu", {batch.last});
  EXPECT_EQ(outputs(batch, {1, -2, 3}), (std::vector<double>{1, 0, 3}));
  batch.node("Softmax", {batch.last});
  EXPECT_THAT(refusal_of(batch), HasSubstr("mixes the rows of a batch"));
}

TEST(Onnx, TakesASoftmaxOnlyAtTheEnd) {
  OnnxBuilder net({1, 2});
  net.node("Softmax", {net.last});
  EXPECT_EQ(outputs(net, {4, 4}), (std::vector<double>{0.5, 0.5}));
  net.node("Relu", {net.last});
  EXPECT_THAT(refusal_of(net), HasSubstr("a Softmax must be the last layer"));
}

TEST(Onnx, NamesEveryUnsupportedOperator) {
  OnnxBuilder net({1, 2});
  net.node("Conv", {net.last});
  net.node("Erf", {net.last});
  EXPECT_THAT(refusal_of(net), HasSubstr("net.onnx: unsupported operator Conv, Erf"));
}

TEST(Onnx, RefusesBranchesAndBadWeights) {
  OnnxBuilder skip({1, 1});
  skip.node("Relu", {skip.last});
  skip.node("Add", {skip.last, "x"});
  EXPECT_THAT(refusal_of(skip), HasSubstr("node 1 (Add): 'x' is not a stored weight"));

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
