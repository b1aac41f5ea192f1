# Embeds configs/*.ini, so that the program finds its presets wherever it is moved.
file(GLOB preset_files CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/configs/*.ini)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${preset_files})
set(rows "")
foreach(file IN LISTS preset_files)
  get_filename_component(name ${file} NAME_WE)
  file(READ ${file} text HEX)
  string(REGEX REPLACE "(..)" "\\\\x\\1" text "${text}")
  string(APPEND rows "    {\"${name}\", \"${text}\"},\n")
endforeach()
set(presets_source ${PROJECT_BINARY_DIR}/presets.c)
file(CONFIGURE OUTPUT ${presets_source} @ONLY CONTENT
  "#include \"commands/common/command.h\"\n\nconst ca_preset ca_presets[] = {\n@rows@    {NULL, NULL}};\n")
