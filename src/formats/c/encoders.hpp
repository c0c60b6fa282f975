// A Tsetlin machine's encoders in C.
#pragma once

#include "formats/c/source.hpp"

namespace tessera {

// Defines `@bits` and `void @encode($inputs, unsigned char *bits)`, which sets a row's bits in an
// array of zeros, eight to a byte.
void add_encoder(const ClauseSet& machine, CSource& file);

// Defines `void @find_terms(texts, bits)`, which does so for the bits of the machine's terms.
void add_term_search(const ClauseSet& machine, CSource& file);

template <class Items, class Member>
std::vector<std::int64_t> integers(const Items& items, Member member) {
  std::vector<std::int64_t> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(static_cast<std::int64_t>(item.*member));
  return all;
}

}  // namespace tessera
