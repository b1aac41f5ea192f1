# What `cmake --install` and CPack give. The target `product` builds all of it.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# The program links these same objects statically, so it starts sooner and can be copied alone.
add_library(cellarbor_shared SHARED ${objects} $<TARGET_OBJECTS:cellarbor_gpu>)
target_link_libraries(cellarbor_shared PRIVATE cellarbor_dependencies ${gpu_libraries})
target_include_directories(cellarbor_shared INTERFACE
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# Hidden visibility alone would leave the symbols of C++ templates and of CUDA's runtime.
target_link_options(cellarbor_shared PRIVATE
  "LINKER:--version-script=${CMAKE_CURRENT_LIST_DIR}/exports.map")
# Before 1.0, a minor release may change the interface.
set_target_properties(cellarbor_shared PROPERTIES OUTPUT_NAME cellarbor EXPORT_NAME cellarbor
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
# Without this, Debian's loader would prefer the OpenBLAS that has threads of its own.
set_target_properties(cellarbor cellarbor_shared PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

add_executable(write_manuals src/cli/write_manuals.c)
target_link_libraries(write_manuals PRIVATE cellarbor_shared cellarbor_settings)
set(man_page ${PROJECT_BINARY_DIR}/cellarbor.1)
set(completion ${PROJECT_BINARY_DIR}/completion.bash)
add_custom_command(OUTPUT ${man_page} ${completion} DEPENDS write_manuals VERBATIM
  COMMAND write_manuals "${PROJECT_DESCRIPTION}" ${man_page} ${completion})
add_custom_target(product ALL DEPENDS cellarbor cellarbor_shared ${man_page} ${completion})

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cellarbor)
set(data_folder ${CMAKE_INSTALL_DATADIR}/cellarbor)
write_basic_package_version_file(cellarbor-config-version.cmake COMPATIBILITY SameMinorVersion)
# Paths relative to the file itself stay true under `cmake --install --prefix`.
file(RELATIVE_PATH from_pkg_config_to_headers
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/cellarbor.pc.in cellarbor.pc @ONLY)

install(TARGETS cellarbor)
install(TARGETS cellarbor_shared EXPORT cellarbor)
install(EXPORT cellarbor NAMESPACE cellarbor:: FILE cellarbor-config.cmake
  DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/cellarbor-config-version.cmake DESTINATION ${package_folder})
install(FILES ${PROJECT_BINARY_DIR}/cellarbor.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(FILES src/cellarbor.h TYPE INCLUDE)
install(FILES ${man_page} DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES ${completion} RENAME cellarbor
  DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(DIRECTORY configs jobs DESTINATION ${data_folder} USE_SOURCE_PERMISSIONS)
install(DIRECTORY docs examples TYPE DOC)
install(FILES README.md CHANGELOG.md CITATION.cff TYPE DOC)
install(FILES LICENSE RENAME copyright TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The cellarbor maintainers")
set(CPACK_PACKAGE_DESCRIPTION "cellarbor aligns the labels of several studies into one tree by \
partial\noptimal transport, and labels new cells with penalized discriminants.\nIt \
runs alone, under mpirun or under Slurm.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
# The libraries themselves ask for no launcher, and for any OpenBLAS.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "openmpi-bin, libopenblas0-openmp")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS bash-completion)
include(CPack)
