// Real numbers to 1,200 bits, from MPFR: the oracle for everything that claims to enclose.
// A value that is not a number is undefined.
#pragma once

#include <mpfr.h>

#include <string>

namespace tessera::reference {

class Exact {
 public:
  Exact(double value = 0) {
    mpfr_init2(value_, 1200);
    mpfr_set_d(value_, value, MPFR_RNDN);
  }
  explicit Exact(const std::string& decimal) : Exact() {
    mpfr_set_str(value_, decimal.c_str(), 10, MPFR_RNDN);
  }
  Exact(const Exact& other) : Exact() { *this = other; }
  Exact& operator=(const Exact& other) {
    if (this != &other) mpfr_set(value_, other.value_, MPFR_RNDN);
    return *this;
  }
  ~Exact() { mpfr_clear(value_); }

  using Unary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_rnd_t);
  using Binary = int (*)(mpfr_ptr, mpfr_srcptr, mpfr_srcptr, mpfr_rnd_t);

  [[nodiscard]] Exact apply(Unary f) const {
    Exact result;
    f(result.value_, value_, MPFR_RNDN);
    return result;
  }
  [[nodiscard]] Exact apply(Binary f, const Exact& other) const {
    if (!defined() || !other.defined()) return undefined();
    Exact result;
    f(result.value_, value_, other.value_, MPFR_RNDN);
    return result;
  }

  static Exact undefined() { return {__builtin_nan("")}; }
  [[nodiscard]] bool defined() const { return mpfr_nan_p(value_) == 0; }

  template <class T = double>
  [[nodiscard]] T rounded(mpfr_rnd_t direction = MPFR_RNDN) const {
    if constexpr (sizeof(T) == sizeof(float)) {
      return mpfr_get_flt(value_, direction);
    } else {
      return mpfr_get_d(value_, direction);
    }
  }

  friend Exact operator+(const Exact& a, const Exact& b) { return a.apply(mpfr_add, b); }
  friend Exact operator-(const Exact& a, const Exact& b) { return a.apply(mpfr_sub, b); }
  friend Exact operator*(const Exact& a, const Exact& b) { return a.apply(mpfr_mul, b); }
  friend Exact operator/(const Exact& a, const Exact& b) {
    return mpfr_zero_p(b.value_) != 0 ? undefined() : a.apply(mpfr_div, b);
  }
  friend bool operator<=(const Exact& a, const Exact& b) {
    return mpfr_lessequal_p(a.value_, b.value_) != 0;
  }
  friend bool operator<(const Exact& a, const Exact& b) {
    return mpfr_less_p(a.value_, b.value_) != 0;
  }

 private:
  mpfr_t value_;
};

inline Exact log(const Exact& x) { return 0 < x ? x.apply(mpfr_log) : Exact::undefined(); }
inline Exact logistic(const Exact& x) { return 1 / (1 + (0 - x).apply(mpfr_exp)); }

inline Exact sign(const Exact& x) { return !x.defined() ? x : 0 < x ? 1 : x < 0 ? -1 : 0; }

// Adding 0 takes the sign off a zero.
inline Exact atan2(const Exact& y, const Exact& x) {
  return 0 < x * x + y * y ? (y + 0).apply(mpfr_atan2, x + 0) : Exact::undefined();
}

// As the manual defines it for an exponent that is not a whole constant.
inline Exact real_power(const Exact& x, const Exact& y) {
  return 0 < x || (0 <= x && 0 < y) ? x.apply(mpfr_pow, y) : Exact::undefined();
}

}  // namespace tessera::reference
