<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="regproof" time="{{ seconds }}">
{% for suite, tests in suites if tests %}
  <testsuite name="{{ suite }}" tests="{{ tests|length }}"
  {%- for count, ending in [("failures", "failure"), ("errors", "error"), ("skipped", "skipped")] %} {{ count }}="{{ tests|selectattr("ending", "eq", ending)|list|length }}"{% endfor %}>
  {% for test in tests %}
    {% if test.ending == "passed" %}
    <testcase classname="regproof.{{ suite }}" name="{{ test.name }}"/>
    {% else %}
    <testcase classname="regproof.{{ suite }}" name="{{ test.name }}">
      <{{ test.ending }} message="{{ test.message }}">{{ test.detail }}</{{ test.ending }}>
    </testcase>
    {% endif %}
  {% endfor %}
  </testsuite>
{% endfor %}
</testsuites>
