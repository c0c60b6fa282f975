#include "formats/tensor.hpp"

#include <fmt/core.h>

#include "core/require.hpp"

namespace tessera {

std::string Tensor::kind() const {
  return is_number()   ? "a number"
         : is_vector() ? fmt::format("a {} of {}", rows == 1 ? "row" : "column", nodes.size())
                       : fmt::format("a {} x {} matrix", rows, columns);
}

Tensor Tensor::part(std::pair<int, int> own_rows, std::pair<int, int> own_columns) const {
  Tensor own{own_rows.second - own_rows.first, own_columns.second - own_columns.first, {}};
  for (int row = own_rows.first; row < own_rows.second; ++row) {
    for (int column = own_columns.first; column < own_columns.second; ++column)
      own.nodes.push_back(at(row, column));
  }
  return own;
}

Tensor Tensor::transposed() const {
  Tensor own{columns, rows, {}};
  for (int column = 0; column < columns; ++column) {
    for (int row = 0; row < rows; ++row) own.nodes.push_back(at(row, column));
  }
  return own;
}

void Tensor::append(const Tensor& more, bool beside) {
  if (beside ? more.rows != rows : more.columns != columns)
    throw InputError(fmt::format("this part has another number of {} than the first",
                                 beside ? "rows" : "columns"));
  require(nodes.size() + more.nodes.size() <= max_entries, "this has too many entries");
  if (beside && rows > 1) {
    Tensor own = transposed();
    own.append(more.transposed(), false);
    *this = own.transposed();
    return;
  }
  nodes.insert(nodes.end(), more.nodes.begin(), more.nodes.end());
  (beside ? columns : rows) += beside ? more.columns : more.rows;
}

Tensor zip(const Tensor& a, const Tensor& b,
           const std::function<Formula::Id(Formula::Id, Formula::Id)>& combine) {
  if (!a.is_number() && !b.is_number() && (a.rows != b.rows || a.columns != b.columns))
    throw InputError(
        fmt::format("the sizes differ: one is {}, and the other {}", a.kind(), b.kind()));
  Tensor both = a.is_number() ? b : a;
  for (std::size_t i = 0; i < both.nodes.size(); ++i)
    both.nodes[i] = combine(a.nodes[a.is_number() ? 0 : i], b.nodes[b.is_number() ? 0 : i]);
  return both;
}

Tensor matrix_product(Formula& formula, const Tensor& a, const Tensor& b) {
  if (a.columns != b.rows)
    throw InputError(
        fmt::format("{} and {} have no matrix product; write a'*b for the dot product of two "
                    "columns, or a.*b to multiply entry by entry",
                    a.kind(), b.kind()));
  require(a.nodes.size() * b.columns <= Tensor::max_entries, "this product is too large");
  Tensor product{a.rows, b.columns, {}};
  for (int row = 0; row < a.rows; ++row) {
    for (int column = 0; column < b.columns; ++column) {
      Formula::Id sum = -1;
      for (int k = 0; k < a.columns; ++k) {
        const Formula::Id term =
            formula.apply(kernels::Op::multiply, a.at(row, k), b.at(k, column));
        sum = k == 0 ? term : formula.apply(kernels::Op::add, sum, term);
      }
      product.nodes.push_back(sum);
    }
  }
  return product;
}

}  // namespace tessera
