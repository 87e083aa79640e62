from k8slint import Edit, Fix, Pod, keys


def mark_safe_to_evict(pod: Pod, risk: str) -> Fix:
    place = pod.metadata_at("annotations", keys.SAFE_TO_EVICT)
    return Fix("mark the pods as safe to evict", [Edit("set", place, "true")], risk)
