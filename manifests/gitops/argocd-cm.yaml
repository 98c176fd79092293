# Health rules for Argo CD. Add them to its settings with:
#
#   kubectl -n argocd patch configmap argocd-cm --patch-file manifests/gitops/argocd-cm.yaml
#
# One script serves all five kinds, and needs no open Lua libraries.
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.networking.istio.io_WorkloadEntry: &health |
    local optIn = (obj.metadata.annotations or {})["proxy.istio.io/health-checks-enabled"]

    -- Like istiod, go by the first condition of a type.
    local function find(wanted)
      for _, condition in ipairs((obj.status or {}).conditions or {}) do
        if condition.type == wanted then return condition end
      end
    end

    -- istiod leaves the generation out, and Istio's Go types quote it.
    local function current(condition)
      local seen = condition and tonumber(condition.observedGeneration or 0)
      return seen == 0 or seen == obj.metadata.generation
    end

    local function say(status, condition)
      local reason, message = condition.reason or "", condition.message or ""
      return {status = status, message = reason .. (reason ~= "" and message ~= "" and ": " or "") .. message}
    end

    local healthy, held = find("Healthy"), find("pilot-status/Held")

    if obj.kind ~= "Gateway" then
      local enforced = {["true"] = 1, True = 1, TRUE = 1, t = 1, T = 1, ["1"] = 1}
      if not enforced[optIn or ""] then
        return {status = "Healthy", message = "It is not enforced, so its health does not count"}
      end
    elseif obj.spec.gatewayClassName then
      -- This script takes the place of Argo CD's own for Gateway API, and so has to judge as that does.
      local status = obj.status or {}
      local parts = {status}
      for _, listener in ipairs(status.listeners or {}) do parts[#parts + 1] = listener end
      for _, part in ipairs(parts) do
        local unprogrammed
        for _, condition in ipairs(part.conditions or {}) do
          if condition.status == "False" and (condition.type == "Accepted" or condition.type == "ResolvedRefs") then
            return say("Degraded", condition)
          elseif condition.status ~= "True" and condition.type == "Programmed" then
            unprogrammed = condition
          end
        end
        if unprogrammed then return say("Progressing", unprogrammed) end
      end
      if not status.conditions and #parts == 1 then
        return {status = "Progressing", message = "It has no status yet"}
      end
      healthy = find("pilot-status/Healthy")
    end

    if not healthy and not optIn then
      return {status = "Healthy", message = "Not checked"}
    elseif current(healthy) and healthy.reason == "Drained" then
      return say("Suspended", healthy)
    elseif current(held) and held.reason ~= "OtherNetwork" then
      -- These holds are the prober's trouble, and lift by themselves.
      local passing = {ProberOverloaded = 1, Disputed = 1, AgentUnknown = 1}
      return say(passing[held.reason] and "Progressing" or "Degraded", held)
    elseif not current(healthy) then
      return {status = "Progressing", message = "Waiting for a health check of this generation"}
    elseif healthy.status == "True" then
      return say("Healthy", healthy)
    end
    -- A gateway or a service with nothing up may be starting. Argo CD says the same of a Deployment.
    local starting = healthy.reason == "Starting" or healthy.reason == "NoReadyReplicas"
    return say(starting and "Progressing" or "Degraded", healthy)
  resource.customizations.health.networking.istio.io_ServiceEntry: *health
  resource.customizations.health.networking.istio.io_WorkloadGroup: *health
  resource.customizations.health.networking.istio.io_Gateway: *health
  resource.customizations.health.gateway.networking.k8s.io_Gateway: *health
