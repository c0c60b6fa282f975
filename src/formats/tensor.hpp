// The values of expressions: numbers, vectors and matrices of formula nodes.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "ir/formula.hpp"

namespace tessera {

// Its functions throw InputError, without a place, if the sizes do not fit.
struct Tensor {
  static constexpr std::size_t max_entries = 1000000;

  static Tensor of(Formula::Id node) { return {1, 1, {node}}; }

  [[nodiscard]] bool is_number() const { return nodes.size() == 1; }
  [[nodiscard]] bool is_vector() const { return rows == 1 || columns == 1; }
  [[nodiscard]] Formula::Id at(int row, int column) const {
    return nodes[std::size_t{1} * row * columns + column];
  }
  // Such as "a 2 x 3 matrix".
  [[nodiscard]] std::string kind() const;

  // The rows and the columns from the first of each pair to before the second.
  [[nodiscard]] Tensor part(std::pair<int, int> own_rows, std::pair<int, int> own_columns) const;
  [[nodiscard]] Tensor transposed() const;
  void append(const Tensor& more, bool beside);

  int rows = 1, columns = 1;
  std::vector<Formula::Id> nodes;  // row by row
};

// Combines two of one size entry by entry. A number stands for each entry.
Tensor zip(const Tensor& a, const Tensor& b,
           const std::function<Formula::Id(Formula::Id, Formula::Id)>& combine);
Tensor matrix_product(Formula& formula, const Tensor& a, const Tensor& b);

}  // namespace tessera
