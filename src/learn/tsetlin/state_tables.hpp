// The automata and weights of any number of banks, one after another, in a model or a checkpoint's
// shard. `prefix` starts the tables' names.
#pragma once

#include "kernels/tsetlin/shape.hpp"
#include "store/file.hpp"

namespace tessera::tsetlin {

namespace kernel = kernels::tsetlin;

void add_state_tables(store::Writer& file, const std::string& prefix, const kernel::Shape& shape);
// Throws InputError unless they hold so many banks of that shape.
void require_state_tables(const store::Reader& file, const std::string& prefix,
                          const kernel::Shape& shape, std::size_t banks);
void append_state(store::Writer& file, const std::string& prefix, const kernel::Shape& shape,
                  const kernel::ClassState& state);
// These two must be called within store::undamaged.
kernel::Clauses read_clauses(const store::Reader& file, const std::string& prefix,
                             const kernel::Shape& shape, std::size_t index);
kernel::ClassState read_state(const store::Reader& file, const std::string& prefix,
                              const kernel::Shape& shape, std::size_t index);

}  // namespace tessera::tsetlin
