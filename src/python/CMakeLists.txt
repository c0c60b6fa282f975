execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

# The whole package stands here, so that PYTHONPATH=build/python finds it without an install.
set(package ${PROJECT_BINARY_DIR}/python/tessera)

nanobind_add_module(tessera_python NB_SUPPRESS_WARNINGS STABLE_ABI calls.cpp module.cpp rows.cpp)
foreach(library IN ITEMS nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    target_compile_options(${library} PRIVATE -w) # its sources are not held to our warnings
  endif()
endforeach()
set_source_files_properties(rows.cpp PROPERTIES COMPILE_OPTIONS -O2) # It has a loop over the labels.
target_link_libraries(tessera_python PRIVATE tessera_api OpenMP::OpenMP_CXX)
target_link_options(tessera_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tessera_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

nanobind_add_stub(tessera_stub MODULE _core PYTHON_PATH ${package} OUTPUT ${package}/_core.pyi DEPENDS tessera_python)
add_custom_command(OUTPUT ${package}/options.py
                   COMMAND ${CMAKE_COMMAND} -E env PYTHONPATH=${package}
                           ${Python_EXECUTABLE} -B ${CMAKE_CURRENT_SOURCE_DIR}/declare.py ${package}/options.py
                   DEPENDS declare.py tessera_python VERBATIM)
add_custom_target(tessera_package ALL DEPENDS ${package}/options.py)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/tessera tessera/*.py tessera/py.typed)
file(MAKE_DIRECTORY ${package})
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/tessera/${module} ${package}/${module} SYMBOLIC)
endforeach()

if(SKBUILD)
  install(TARGETS tessera_python DESTINATION tessera)
  install(FILES ${package}/_core.pyi ${package}/options.py DESTINATION tessera)
  install(FILES _tessera_command.py DESTINATION .)
endif()
