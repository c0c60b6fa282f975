# Writes OUTPUT, a source file that holds the text of HEADERS, for NVRTC.
set(text "#include \"kernels/enclosure/compiled.hpp\"\n\n")
string(APPEND text "std::vector<tessera::kernels::SourceFile> tessera::kernels::rule_headers() {\n  return {\n")
foreach(header IN LISTS HEADERS)
  file(READ ${ROOT}/${header} content)
  string(REGEX REPLACE "^src/" "" name ${header})
  string(APPEND text "{\"${name}\", R\"header(${content})header\"},\n")
endforeach()
file(WRITE ${OUTPUT} "${text}};\n}\n")
