// What the fuzzer feeds: each of Tessera's parsers and loaders, with what is then done with the
// result. A target may refuse its bytes with an InputError. Anything else that it throws is a
// fault.
#pragma once

#include <map>

#include "api/tessera/session.hpp"
#include "tests/support/scratch.hpp"

namespace tessera::test {

using FuzzTarget = void (*)(const Scratch& scratch, const std::string& bytes);

const std::map<std::string, FuzzTarget>& fuzz_targets();

// Returns the message of a refusal, and nothing if the bytes were accepted.
std::string feed(const std::string& target, const std::string& bytes);

// Runs a command on one thread, in little memory and for a few steps.
void try_command(const std::string& command, Arguments arguments);

// The first byte chooses one of tests/stored, and the others are edits to it.
void use_edited_model(const Scratch& scratch, const std::string& bytes);
// The same for a file in today's formats, which is made once in each process.
void use_edited_new_model(const Scratch& scratch, const std::string& bytes);
void resume_edited_checkpoint(const Scratch& scratch, const std::string& bytes);

}  // namespace tessera::test
