"""Converts A2UI v0.8 to v0.9. Agents that follow the guide mix both in one envelope."""

from orchestrator.domain.json import Json, JsonObject
from orchestrator.engine.surfaces.a2ui.components import component

_RENAMED = {
    "usageHint": "variant",
    "textFieldType": "variant",
    "distribution": "justify",
    "alignment": "align",
    "selections": "value",
    "tabItems": "tabs",
    "entryPointChild": "trigger",
    "contentChild": "content",
    "minValue": "min",
    "maxValue": "max",
    "altText": "description",
}
_WRAPPERS = ("literalString", "literalNumber", "literalBoolean", "literalArray", "explicitList")


def modern_components(old: JsonObject) -> list[JsonObject]:
    """Converts one component, adding a Text for a button's label. Leaves v0.9 unchanged."""
    new = dict(old)
    if isinstance(old.get("component"), dict):
        [(kind, properties)] = old["component"].items()
        new.update(properties, component=kind)
    new = {_RENAMED.get(key, key): _unwrapped(value) for key, value in new.items()}
    match new.get("component"):
        case "MultipleChoice":
            single = new.pop("maxAllowedSelections", None) == 1
            if new.get("variant") in ("checkbox", "chips"):
                new["displayStyle"] = new.pop("variant")
            new.setdefault("variant", "mutuallyExclusive" if single else "multipleSelection")
            new["component"] = "ChoicePicker"
        case "TextField":
            if "text" in new:
                new["value"] = new.pop("text")
            if new.get("variant") == "date":
                del new["variant"]
        case "Button":
            return _button(new)
    return [new]


def modern_data(contents: list[JsonObject]) -> JsonObject:
    """Converts a v0.8 data model, which is a list of typed entries, into an object."""
    return {entry["key"]: _entry_value(entry) for entry in contents}


def _entry_value(entry: JsonObject) -> Json:
    if "valueMap" in entry:
        return modern_data(entry["valueMap"])
    return next((value for key, value in entry.items() if key.startswith("value")), None)


def _unwrapped(value: Json) -> Json:
    if isinstance(value, list):
        return [_unwrapped(item) for item in value]
    if not isinstance(value, dict):
        return value
    if wrapper := next((key for key in _WRAPPERS if key in value), None):
        return {"path": value["path"]} if "path" in value else value[wrapper]
    match value:
        case {"template": {"componentId": template, "dataBinding": path}}:
            return {"componentId": template, "path": path}
    return {key: _unwrapped(item) for key, item in value.items()}


def _button(button: JsonObject) -> list[JsonObject]:
    if button.pop("primary", False):
        button["variant"] = "primary"
    action = button.get("action", {})
    if event := action.get("event", action if "name" in action else None):
        event = {key: value for key, value in event.items() if key != "kind"}
        if isinstance(event.get("context"), list):
            event["context"] = {entry["key"]: entry["value"] for entry in event["context"]}
        button["action"] = {"event": event}
    if "child" in button or "label" not in button:
        return [button]
    button["child"] = f"{button['id']}-label"
    return [button, component(button["child"], "Text", text=button.pop("label"))]
