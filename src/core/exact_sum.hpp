// A sum of doubles without rounding, which is therefore the same in any order and on any ranks.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace tessera {

class ExactSum {
 public:
  void add(double term);
  // This is within two roundings of the sum. It is NaN if a term was not finite.
  [[nodiscard]] double value() const;
  // A few doubles that have the same sum, from the smallest to the largest.
  [[nodiscard]] std::vector<double> parts() const;

  // Makes each sum that of all ranks. `add_up` must add the ranks' lists of integers, in place.
  template <class AddUp>
  static void merge(std::span<ExactSum> sums, const AddUp& add_up) {
    std::vector<std::int64_t> all;
    for (ExactSum& sum : sums) {
      sum.carry();
      all.insert(all.end(), sum.digits_.begin(), sum.digits_.end());
    }
    add_up(all);
    const std::int64_t* next = all.data();
    for (ExactSum& sum : sums) {
      for (std::int64_t& digit : sum.digits_) digit = *next++;
      sum.carry();
    }
  }

 private:
  void carry();

  // Digit i counts units of 2^(32 i - 1074). The last one counts the terms that are not finite.
  std::array<std::int64_t, 68> digits_{};
  int uncarried_ = 0;
};

}  // namespace tessera
