tessera_library(api SOURCES file.cpp predictor.cpp scratch.cpp session.cpp USES commands)
if(SKBUILD)
  return()
endif()

# libtessera.so holds all of Tessera, and shows only what the installed headers declare.
add_library(tessera_shared SHARED $<TARGET_OBJECTS:tessera_api>)
target_link_libraries(tessera_shared PRIVATE tessera_api)
target_compile_features(tessera_shared INTERFACE cxx_std_20)
target_include_directories(tessera_shared INTERFACE $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}>
                                                    $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_options(tessera_shared PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
if(NOT TESSERA_SANITIZE) # whose runtime comes with the program
  target_link_options(tessera_shared PRIVATE LINKER:--no-undefined)
endif()
set_target_properties(tessera_shared PROPERTIES
  OUTPUT_NAME tessera EXPORT_NAME tessera LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

include(CMakePackageConfigHelpers)
write_basic_package_version_file(tesseraConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS tessera_shared EXPORT tessera)
install(EXPORT tessera NAMESPACE tessera:: FILE tesseraConfig.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tessera)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tesseraConfigVersion.cmake DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/tessera)
install(FILES tessera/file.hpp tessera/predictor.hpp tessera/session.hpp tessera/tessera.hpp ../core/error.hpp
              ../core/recalled.hpp ../core/rows.hpp
        DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/tessera)
