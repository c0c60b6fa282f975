// Brings what earlier releases stored to today's form. No other code fills in a key that they
// lacked.
#pragma once

#include "core/document.hpp"

namespace tessera::store {

// `name` is the record's name in its file. A record that needs no migration is returned as it is.
Document migrated(const std::string& name, const Document& record);

// Whether that version of a format lacks the record, which then reads as null.
bool is_later_record(const std::string& kind, int version, const std::string& name);

// All the records of a checkpoint's manifest, which has this version, as one object.
Document migrated_manifest(int version, const Document& records);

}  // namespace tessera::store
