#include "base/map.h"
#include "base/sort.h"
#include "base/text_proto.h"
#include "base/units.h"
#include "unit.h"

#define BYTES(literal) ((osc_str){literal, sizeof(literal) - 1})

static void the_cursor_reads_each_wire_type(void **state) {
  osc_wire wire = osc_wire_of(BYTES("\x08\x96\x01\x12\x02hi\x1d\x01\x02\x00\x00"));
  osc_field field;
  assert_true(osc_wire_next(&wire, &field) && field.number == 1 && field.value == 150);
  assert_true(osc_wire_next(&wire, &field) && field.number == 2 && osc_str_is(field.bytes, "hi"));
  assert_true(osc_wire_next(&wire, &field) && field.number == 3 && field.value == 0x201);
  assert_true(!osc_wire_next(&wire, &field) && osc_wire_done(&wire));
}

static void the_cursor_stops_on_a_bad_field(void **state) {
  const osc_str faults[] = {BYTES("\x08\x80"), BYTES("\x12\x05hi"),
                            BYTES("\x00\x01"), BYTES("\x0b"),
                            BYTES("\x09\x01"), BYTES("\x12\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01")};
  for (size_t i = 0; i < OSC_COUNT(faults); i++) {
    osc_wire wire = osc_wire_of(faults[i]);
    osc_field field;
    assert_false(osc_wire_next(&wire, &field));
    assert_ptr_equal(wire.at, faults[i].data);
  }
}

static void text_becomes_wire_format(void **state) {
  static const osc_schema inner[] = {{.name = "n", .number = 1}, {0}};
  static const osc_schema outer[] = {
      {.name = "s", .number = 1, .type = OSC_TEXT_STRING}, {"m", 2, OSC_TEXT_MESSAGE, .fields = inner}, {0}};
  osc_arena arena = {0};
  osc_writer out = {.arena = &arena};
  osc_error error;
  const char *text = "s: 'a\\n' \"\\101\\x42\" # note\n skipped { x: [1.5, inf] } m { n: [1, 150] }";
  assert_int_equal(osc_text_to_wire(osc_cstr(text), outer, &out, &error), OSC_OK);
  assert_true(osc_str_equal(osc_bytes_str(&out.bytes), BYTES("\x0a\x04"
                                                             "a\nAB\x12\x05\x08\x01\x08\x96\x01")));
  osc_bytes deep = {0};
  for (int i = 0; i < 10000; i++)
    osc_append(&arena, &deep, osc_cstr("m {"));
  assert_int_equal(osc_text_to_wire(osc_bytes_str(&deep), outer, &out, &error), OSC_CORRUPT);
  assert_non_null(strstr(error.text, "nested"));
  osc_arena_release(&arena);
}

static void names_are_numbered_in_order_of_arrival(void **state) {
  osc_arena arena = {0};
  osc_names names = {0};
  for (size_t i = 0; i < 20000; i++)
    assert_int_equal(osc_names_add(&arena, &names, osc_cstr(osc_printf(&arena, "op_%zu", i % 10000))), i % 10000);
  assert_int_equal(osc_names_find(&names, osc_cstr("op_")), OSC_NONE);
  size_t first = OSC_GROUP(&arena, &names, osc_cstr("ab"), osc_cstr("c"));
  assert_int_not_equal(OSC_GROUP(&arena, &names, osc_cstr("a"), osc_cstr("bc")), first);
  osc_arena_release(&arena);
}

static void an_impossible_allocation_fails_for_good(void **state) {
  osc_arena arena = {0};
  assert_null(osc_alloc(&arena, SIZE_MAX / 2, 4));
  assert_non_null(osc_alloc(&arena, 1, 1));
  assert_true(arena.failed);
  osc_arena_release(&arena);
}

static void sorting_keys_is_stable(void **state) {
  osc_arena arena = {0};
  osc_sort_key keys[1000];
  for (size_t i = 0; i < OSC_COUNT(keys); i++)
    keys[i] = (osc_sort_key){.major = (int64_t)(i * 7919 % 10), .index = i};
  assert_true(osc_sort_keys(&arena, keys, OSC_COUNT(keys)));
  for (size_t i = 0; i < OSC_COUNT(keys); i++) {
    assert_int_equal(keys[i].major, i / 100);
    assert_true(i % 100 == 0 || keys[i - 1].index < keys[i].index);
  }
  osc_arena_release(&arena);
}

static void numbers_are_parsed_strictly(void **state) {
  int64_t integer;
  double real;
  assert_true(osc_str_to_int(osc_cstr("18446744073709551615"), &integer) && integer == -1);
  assert_true(osc_str_to_real(osc_cstr("-1.25e2"), &real) && real == -125);
  assert_false(osc_str_to_int(osc_cstr("18446744073709551616"), &integer));
  assert_false(osc_str_to_int(osc_cstr("-"), &integer));
  assert_false(osc_str_to_real(osc_cstr("."), &real));
  assert_false(osc_str_to_real(osc_cstr("1,5"), &real));
}

static void figures_have_three_digits_and_a_unit(void **state) {
  assert_string_equal(osc_show_time(999.6 * OSC_US).text, "1.00 ms");
  assert_string_equal(osc_show_time(15.26 * OSC_MS).text, "15.3 ms");
  assert_string_equal(osc_show_bytes(78050000).text, "78.05 MB");
  assert_string_equal(osc_show_count(-1234567).text, "-1,234,567");
  assert_string_equal(osc_show_exact_us(-1500001).text, "-1.500001");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_cursor_reads_each_wire_type),
      cmocka_unit_test(the_cursor_stops_on_a_bad_field),
      cmocka_unit_test(text_becomes_wire_format),
      cmocka_unit_test(names_are_numbered_in_order_of_arrival),
      cmocka_unit_test(an_impossible_allocation_fails_for_good),
      cmocka_unit_test(sorting_keys_is_stable),
      cmocka_unit_test(numbers_are_parsed_strictly),
      cmocka_unit_test(figures_have_three_digits_and_a_unit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
