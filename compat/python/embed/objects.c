/* Makes Python's strings, keeps those that come again, and calls the script. */
#include "script.h"

/* Some keys come from the recording, which must not decide how much memory is used. */
#define MOST_KEPT (1 << 17)

#define NAME_STRING(name) #name

bool names_create(struct script *script)
{
	static const char *const strings[] = { SCRIPT_NAMES(NAME_STRING) };

	for (size_t i = 0; i < NAME_COUNT; i++) {
		script->names[i] = PyUnicode_InternFromString(strings[i]);
		if (!script->names[i])
			return false;
	}
	return true;
}

static void release(void *object)
{
	Py_DECREF((PyObject *)object);
}

void kept_clear(struct script *script, enum kept kind)
{
	auxflow_table_free(&script->kept[kind], release);
}

PyObject *kept_find(struct script *script, enum kept kind, uint64_t key)
{
	return reference_to(auxflow_table_get(&script->kept[kind], key));
}

PyObject *keep(struct script *script, enum kept kind, uint64_t key, PyObject *object)
{
	if (script->kept[kind].count == MOST_KEPT)
		kept_clear(script, kind);
	if (object && !auxflow_table_put(&script->kept[kind], key, object))
		Py_INCREF(object);
	return object;
}

PyObject *text_object(const char *bytes, size_t size)
{
	/* Unlike surrogates, these escapes can be printed and stored anywhere. */
	return PyUnicode_DecodeUTF8(size ? bytes : "", (Py_ssize_t)size, "backslashreplace");
}

PyObject *string_object(const char *string)
{
	return text_object(string, string ? strlen(string) : 0);
}

PyObject *lasting_string(struct script *script, const char *string)
{
	PyObject *object = kept_find(script, KEPT_STRING, (uintptr_t)string);

	return object ? object
		      : keep(script, KEPT_STRING, (uintptr_t)string, string_object(string));
}

PyObject *scratch_object(struct script *script)
{
	size_t length = script->scratch.length;

	script->scratch.length = 0;
	return script->scratch.failed ? PyErr_NoMemory()
				      : text_object(script->scratch.data, length);
}

PyObject *bytes_object(const void *bytes, size_t size)
{
	return PyBytes_FromStringAndSize(bytes, bytes ? (Py_ssize_t)size : 0);
}

PyObject *build_id_object(struct script *script, struct auxflow_image *image)
{
	PyObject *object = kept_find(script, KEPT_BUILD_ID, (uintptr_t)image);

	if (object)
		return object;

	struct auxflow_build_id id = auxflow_image_build_id(image);

	return keep(script, KEPT_BUILD_ID, (uintptr_t)image,
		    string_object(auxflow_build_id_text(&id).digits));
}

void append(PyObject **list, PyObject *item)
{
	if (*list && (!item || PyList_Append(*list, item)))
		Py_CLEAR(*list);
	Py_XDECREF(item);
}

void put_named(PyObject **dict, const char *name, PyObject *value)
{
	PyObject *key = string_object(name);

	if (*dict && (!key || !value || PyDict_SetItem(*dict, key, value)))
		Py_CLEAR(*dict);
	Py_XDECREF(key);
	Py_XDECREF(value);
}

PyObject *find_handler(const struct script *script, const char *name)
{
	PyObject *handler = PyDict_GetItemString(script->globals, name);

	return handler && PyCallable_Check(handler) ? handler : NULL;
}

int call_handler(PyObject *handler, const char *format, ...)
{
	va_list values;

	/* The tuple is made in any case, for it takes over the references that are passed. */
	va_start(values, format);
	PyObject *arguments = Py_VaBuildValue(format, values);
	va_end(values);

	if (!arguments)
		return -1;

	/* A handler may replace itself. */
	PyObject *held = reference_to(handler);
	PyObject *result = held ? PyObject_CallObject(held, arguments) : reference_to(Py_None);

	Py_XDECREF(held);
	Py_DECREF(arguments);
	Py_XDECREF(result);
	return result ? 0 : -1;
}
