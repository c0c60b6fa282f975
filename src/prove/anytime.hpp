// The best bounds so far, and their history. A batch is searched in slices of its keys, whose sizes
// go by the clock. They tighten these bounds, and have no part in what the search does next.
#pragma once

#include "core/figure.hpp"
#include "prove/base.hpp"

namespace tessera::prove {

class Anytime {
 public:
  void fields(Archive& a);

  // The set's share of the domain lies within them.
  [[nodiscard]] Enclosed bounds() const { return bounds_; }
  // Takes other bounds that are proved, after so many seconds of search.
  void tighten(Enclosed share, double seconds);

  // A sweep begins from the regions, which have this tally.
  void begin_sweep(const Tally& regions, const Domain& domain);
  // The regions with the next keys, up to `end`, have turned out to hold this `share` of the set.
  // Returns the bounds on the share that all regions hold.
  Enclosed add_slice(std::uint64_t end, Enclosed share, const Tally& regions, const Domain& domain);
  // An earlier sweep's bounds can be replaced only slice by slice, so this prefers the end of one.
  [[nodiscard]] std::uint64_t aligned_end(Keys wanted, std::uint64_t limit) const;
  void forget_regions() { best_ = current_ = {}; }

  // The gap and the bounds against time. It has no panel if there is no history.
  [[nodiscard]] Chart chart() const;

 private:
  struct Slice {
    void fields(Archive& a) { a.tuple(end, share.lo, share.hi); }
    std::uint64_t end = 0;
    Enclosed share{};
  };
  struct Moment {
    void fields(Archive& a) { a.tuple(seconds, share.lo, share.hi); }
    double seconds = 0;
    Enclosed share{};
  };

  static Enclosed sum_of(const std::vector<Slice>& slices);

  Enclosed bounds_{0, 1};
  std::vector<Slice> best_;     // They cover all keys.
  std::vector<Slice> current_;  // They cover the keys that this sweep has done, and
  Tally rest_;                  // these are the other regions.
  std::vector<Moment> history_;
};

}  // namespace tessera::prove
